package engine

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb/expr"
)

// Range is the numbers that a program's field can hold. The zero Range has no limits.
type Range struct{ Least, Most *big.Int }

// allows tests that adding to the attribute with the placeholder ref leaves a number within the
// range. An absent attribute counts as zero.
func (r Range) allows(x *expr.Builder, ref string, amount int64) expr.Expr {
	if r.Least == nil {
		return expr.Or(expr.Raw("attribute_not_exists("+ref+")"), hasType(x, ref, "N"))
	}
	// Only one end of the range can be passed. A value that is no number fails either test.
	operator, limit, n := " <= ", r.Most, big.NewInt(amount)
	if amount < 0 {
		operator, limit = " >= ", r.Least
	}
	var bound types.AttributeValue
	if limit.IsInt64() && amount != math.MinInt64 { // The limit and the amount have one sign, or the limit is zero.
		bound = number(limit.Int64() - amount)
	} else {
		bound = &types.AttributeValueMemberN{Value: new(big.Int).Sub(limit, n).String()}
	}
	if n.Cmp(r.Least) < 0 || n.Cmp(r.Most) > 0 {
		return expr.Raw(ref + operator + x.Value(bound))
	}
	return expr.Raw("(attribute_not_exists(" + ref + ") OR " + ref + operator + x.Value(bound) + ")")
}

// checkReadable refuses a result that the program could not read back, such as a
// counter or a version past the range of its field. An Add is not blamed for a
// record that was unreadable before it, since it may be part of the repair.
func (c *change) checkReadable(live design.Item) error {
	if c.Readable == nil {
		return nil
	}
	err := c.Readable(c.result)
	if err == nil || c.Kind == Add && live != nil && !c.wasReadable(live) {
		return nil
	}
	return fmt.Errorf("%w: the record would be unreadable after the write: %s", ErrInvalid, strings.TrimPrefix(err.Error(), ErrBadItem.Error()+": "))
}

func (c *change) wasReadable(live design.Item) bool {
	return c.Readable(c.own(maps.Clone(live))) == nil
}
