package ddb

import (
	"strings"
	"unicode/utf8"
)

// CommonPrefix returns the longest text that both strings begin with.
func CommonPrefix(a, b string) string {
	for i, r := range a {
		if !strings.HasPrefix(b[min(i, len(b)):], string(r)) {
			return a[:i]
		}
	}
	return a
}

// Successor returns the least valid string above all that begin with s, or "".
func Successor(s string) string {
	for s != "" {
		r, size := utf8.DecodeLastRuneInString(s)
		s = s[:len(s)-size]
		for r++; r <= utf8.MaxRune; r++ {
			if utf8.ValidRune(r) {
				return s + string(r)
			}
		}
	}
	return ""
}
