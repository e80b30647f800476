package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// SealCursors encrypts and signs cursors, so that whoever holds one can neither read the keys
// in it nor forge another. The store then refuses any other cursor with [ErrCursor].
//
// Each secret is at least 16 random bytes. The first seals, and any of them opens: to change
// the secret, add the new one last, then move it first, then drop the old.
func SealCursors(secrets ...[]byte) Option {
	return func(o *settings) { o.secrets, o.sealed = secrets, true }
}

const (
	shortestSecret = 16
	// sealedPrefix begins a sealed cursor, and names its format. No other cursor has a dot.
	sealedPrefix = "1."
	// longestSealed is above the length of any cursor, once it is sealed.
	longestSealed = 2 << 20
)

func (o *settings) cursorSeals() (seals []cipher.AEAD, _ error) {
	if o.sealed && (len(o.secrets) == 0 || slices.ContainsFunc(o.secrets, func(secret []byte) bool { return len(secret) < shortestSecret })) {
		return nil, fmt.Errorf("%w: SealCursors needs secrets of %d or more random bytes each", ErrInvalid, shortestSecret)
	}
	for _, secret := range o.secrets {
		key, err := hkdf.Key(sha256.New, secret, nil, "keyshift cursor", 32)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		seal, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		seals = append(seals, seal)
	}
	return seals, nil
}

func (db *DB) seal(cursor string) string {
	if db.seals == nil || cursor == "" {
		return cursor
	}
	return sealedPrefix + base64.RawURLEncoding.EncodeToString(db.seals[0].Seal(nil, nil, []byte(cursor), nil))
}

func (db *DB) unseal(cursor string) (string, error) {
	text, sealed := strings.CutPrefix(cursor, sealedPrefix)
	if cursor == "" || db.seals == nil && !sealed {
		return cursor, nil
	}
	if sealed && len(text) < longestSealed {
		data, err := base64.RawURLEncoding.Strict().DecodeString(text)
		for i := 0; err == nil && i < len(db.seals); i++ {
			if plain, err := db.seals[i].Open(nil, nil, data, nil); err == nil {
				return string(plain), nil
			}
		}
	}
	return "", fmt.Errorf("%w: it is damaged, or is not sealed with a secret of this store's", ErrCursor)
}
