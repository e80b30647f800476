package design

import (
	"slices"
	"strings"
)

// Overlaps reports whether two paths in one index may give two records the
// same key. False is a proof that they cannot.
func (p *Path) Overlaps(q *Path) bool {
	return overlapAll(p.Partition, q.Partition) && overlapAll(p.Sort, q.Sort)
}

func overlapAll(a, b []Template) bool {
	return slices.EqualFunc(a, b, func(x, y Template) bool {
		endX, endY := x.Parts[len(x.Parts)-1].Literal, y.Parts[len(y.Parts)-1].Literal
		return (strings.HasSuffix(endX, endY) || strings.HasSuffix(endY, endX)) && overlap(x.Parts, y.Parts, false)
	})
}

// partReader walks a template's parts, and may stand inside a literal.
type partReader struct {
	parts []Part
	used  int // bytes of parts[0].Literal
}

func (r *partReader) literal() string { return r.parts[0].Literal[r.used:] }

func (r *partReader) skip(bytes int) {
	if r.used += bytes; r.used == len(r.parts[0].Literal) {
		r.parts, r.used = r.parts[1:], 0
	}
}

// overlap reports whether a key of b may equal a key of a or, if prefix is set,
// begin with one.
func overlap(a, b []Part, prefix bool) bool {
	x, y := partReader{parts: a}, partReader{parts: b}
	for len(x.parts) > 0 && len(y.parts) > 0 {
		litX, litY := x.literal(), y.literal()
		switch n := min(len(litX), len(litY)); {
		case n > 0 && litX[:n] != litY[:n]:
			return false
		case n > 0:
			x.skip(n)
			y.skip(n)
		case !skipVariable(&x, &y) && !skipVariable(&y, &x):
			return true
		}
	}
	return len(x.parts) == 0 && (prefix || len(y.parts) == 0)
}

// skipVariable moves both readers past the field or shard at x, if it must end at the same
// byte in two equal keys. It reports false if that is not certain.
func skipVariable(x, y *partReader) bool {
	p, q := x.parts[0], y.parts[0]
	switch {
	case p.Literal != "":
		return false
	case p.Encoding == Ordered && q.Literal != "":
		end := strings.IndexByte(y.literal(), separator)
		if end < 0 {
			return false
		}
		x.skip(0)
		y.skip(end + 1)
		return true
	case p.Encoding == Ordered && q.Encoding == Ordered,
		p.Width > 0 && p.Width == q.Width,
		p.Open() && q.Open() && len(x.parts) > 1 && len(y.parts) > 1 && x.parts[1] == y.parts[1],
		p.Shards > 0 && q.Shards > 0 && len(x.parts) > 1 && len(y.parts) > 1 && x.parts[1].Literal[0] == separator && y.parts[1].Literal[0] == separator:
		x.skip(0)
		y.skip(0)
		return true
	}
	return false
}
