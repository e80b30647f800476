package mask

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keyshift-dev/keyshift/internal/ddb"
)

func maskOf(t rapid.TB, s scrambler, text string) string {
	t.Helper()
	masked, ok := s.text(text, func(string) bool { return true })
	if !ok {
		t.Fatalf("%q has no mask", text)
	}
	return masked
}

func TestNoTwoValuesShareAMaskAndNoneIsItsOwn(t *testing.T) {
	t.Parallel()
	var all []string
	for i := range 700 {
		day := time.Date(1969, 1, 1+i, 0, 0, 0, 0, time.UTC)
		all = append(all, strconv.Itoa(i-200), "u"+strconv.FormatInt(int64(i), 36), strconv.FormatInt(int64(i), 36)+"-", string(rune(0x4e00+i)),
			day.Format(time.DateOnly), day.Add(time.Duration(i%3)*time.Hour).Format(time.RFC3339))
	}
	originals := map[string]string{}
	for _, text := range all {
		masked := maskOf(t, scrambler{1}, text)
		if other, taken := originals[masked]; taken || masked == text {
			t.Fatalf("%q is the mask of %q and of %q", masked, text, other)
		}
		originals[masked] = text
	}
}

func TestAMaskHasTheFormOfItsValue(t *testing.T) {
	t.Parallel()
	for _, form := range []string{
		`[A-Z][a-z]{3,9}\.[a-z]{2,9}@[a-z]{4}\.[a-z]{3}`, `[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{12}`, `\+[0-9]{2} \([0-9]{3}\) [0-9]{7}`, `0[0-9]{4}`,
	} {
		rapid.Check(t, func(t *rapid.T) {
			text := rapid.StringMatching(form).Draw(t, "text")
			masked := maskOf(t, scrambler{1}, text)
			if !regexp.MustCompile("^"+form+"$").MatchString(masked) || masked != maskOf(t, scrambler{1}, text) {
				t.Fatalf("%q gives %q", text, masked)
			}
			if lower := maskOf(t, scrambler{1}, strings.ToLower(text)); lower != strings.ToLower(masked) {
				t.Fatalf("%q gives %q, and in lower case %q", text, masked, lower)
			}
		})
	}
}

func TestAMaskDependsOnTheSecretAndOnTheWholeValue(t *testing.T) {
	t.Parallel()
	a, b, c := maskOf(t, scrambler{1}, "jonathan.smith1"), maskOf(t, scrambler{1}, "jonathan.smith2"), maskOf(t, scrambler{2}, "jonathan.smith1")
	if a[:4] == b[:4] || a[:4] == c[:4] {
		t.Errorf("got %q, %q and %q", a, b, c)
	}
}

func TestAMaskedNumberFitsWhereItsValueDid(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		bits := rapid.SampledFrom([]int{8, 16, 32, 64}).Draw(t, "bits")
		text := strconv.FormatInt(rapid.Int64Range(0, 1<<62).Draw(t, "n")>>(64-bits), 10)
		if _, err := strconv.ParseInt(maskOf(t, scrambler{1}, text), 10, bits); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	})
	for _, text := range []string{"0", "-0.5", "1E+100", "1.5E-120", "-" + strings.Repeat("9", 37) + ".9", "1.0"} {
		var masked string
		ok := (&scrambler{1}).number(text, func(m string) bool { masked = m; return true })
		was, _ := ddb.ParseNumber(text)
		if n, err := ddb.ParseNumber(masked); !ok || err != nil || n == was {
			t.Errorf("%s gives %q, %v", text, masked, err)
		}
	}
}
