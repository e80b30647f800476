package bulk

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/wire"
)

// maxNesting is above DynamoDB's own limit, and only protects the stack.
const maxNesting = 128

const valuesAtOnce = 32

// parser decodes items of DynamoDB JSON. DynamoDB has accepted them already, so unlike
// wire.Unmarshal it checks only their syntax, and is several times faster. After an error every
// method returns at once.
type parser struct {
	text  string // of one item, whose names and values are cut from it
	at    int
	err   error
	plain bool // the text has no escapes

	// Strings and numbers are allocated many at a time.
	strings []types.AttributeValueMemberS
	numbers []types.AttributeValueMemberN
	// attributes is how many the last item had.
	attributes int
}

// parse decodes an item into an empty map, or into a new one if that is nil.
func (p *parser) parse(text string, into design.Item) (design.Item, error) {
	p.text, p.at, p.err = text, 0, nil
	if p.plain = !strings.Contains(p.text, `\`); into == nil {
		into = make(design.Item, p.attributes)
	}
	item := p.item(0, into)
	p.attributes = len(item)
	return item, p.err
}

func (p *parser) fail(want string) {
	if p.err == nil {
		p.err = fmt.Errorf("at byte %d of DynamoDB's JSON: want %s", p.at, want)
	}
	p.at = len(p.text)
}

// accept skips white space, and then c if it is next.
func (p *parser) accept(c byte) bool {
	for ; p.at < len(p.text); p.at++ {
		switch p.text[p.at] {
		case c:
			p.at++
			return true
		case ' ', '\n', '\r', '\t':
		default:
			return false
		}
	}
	return false
}

func (p *parser) expect(c byte) {
	if !p.accept(c) {
		p.fail(string(c))
	}
}

// more reports whether an object or an array that has had n members has another.
func (p *parser) more(n int, end byte) bool {
	if p.accept(end) {
		return false
	}
	if n > 0 {
		p.expect(',')
	}
	return p.err == nil
}

func (p *parser) string() string {
	p.expect('"')
	start := p.at
	end, escaped := p.closingQuote()
	if p.at = end + 1; end == len(p.text) {
		p.fail("a string")
		return ""
	}
	if !escaped {
		return p.text[start:end]
	}
	// Half a surrogate pair is an error here, where the SDK would alter the text.
	s, err := jsontext.AppendUnquote(nil, p.text[start-1:p.at])
	if err != nil {
		p.fail("a string")
	}
	return string(s)
}

// closingQuote returns where the string that has begun ends, or the length of the
// text, and whether the string has escapes.
func (p *parser) closingQuote() (end int, escaped bool) {
	text, at := p.text, p.at
	if n := strings.IndexByte(text[at:], '"'); n >= 0 && (p.plain || strings.IndexByte(text[at:at+n], '\\') < 0) {
		return at + n, false
	}
	for ; at < len(text) && text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return min(at, len(text)), true
}

func (p *parser) binary() []byte {
	b, err := base64.StdEncoding.DecodeString(p.string())
	if err != nil {
		p.fail("base64")
	}
	return b
}

func (p *parser) boolean() bool {
	value := p.accept('t')
	if !value {
		p.expect('f')
	}
	if rest := strconv.FormatBool(value)[1:]; strings.HasPrefix(p.text[p.at:], rest) {
		p.at += len(rest)
	} else {
		p.fail("true or false")
	}
	return value
}

func list[T any](p *parser, member func() T) []T {
	members := []T{}
	p.expect('[')
	for p.more(len(members), ']') {
		members = append(members, member())
	}
	return members
}

func (p *parser) item(depth int, item design.Item) design.Item {
	p.expect('{')
	for n := 0; p.more(n, '}'); n++ {
		name := p.string()
		p.expect(':')
		item[name] = p.value(depth)
	}
	return item
}

// tag reads the start of a value, and returns its type.
func (p *parser) tag() string {
	if rest := p.text[p.at:]; len(rest) > 5 && rest[:2] == `{"` && rest[3:5] == `":` {
		p.at += 5
		return rest[2:3]
	}
	p.expect('{')
	tag := p.string()
	p.expect(':')
	return tag
}

func (p *parser) value(depth int) (v types.AttributeValue) {
	if depth > maxNesting {
		p.fail("less nesting")
	}
	switch p.tag() {
	case "S":
		v = wire.Place(&p.strings, valuesAtOnce, types.AttributeValueMemberS{Value: p.string()})
	case "N":
		v = wire.Place(&p.numbers, valuesAtOnce, types.AttributeValueMemberN{Value: p.string()})
	case "B":
		v = &types.AttributeValueMemberB{Value: p.binary()}
	case "BOOL":
		v = &types.AttributeValueMemberBOOL{Value: p.boolean()}
	case "NULL":
		v = &types.AttributeValueMemberNULL{Value: p.boolean()}
	case "SS":
		v = &types.AttributeValueMemberSS{Value: list(p, p.string)}
	case "NS":
		v = &types.AttributeValueMemberNS{Value: list(p, p.string)}
	case "BS":
		v = &types.AttributeValueMemberBS{Value: list(p, p.binary)}
	case "L":
		v = &types.AttributeValueMemberL{Value: list(p, func() types.AttributeValue { return p.value(depth + 1) })}
	case "M":
		v = &types.AttributeValueMemberM{Value: p.item(depth+1, design.Item{})}
	default:
		p.fail("a type that this version of Keyshift knows")
	}
	p.expect('}')
	return v
}
