package store

import (
	"encoding"
	"math/big"
	"reflect"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/decl"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// rangesOf returns the range of each number field of a plain Go type, so that
// DynamoDB can check the sum of an Add. It leaves out types that decode
// themselves: only decoding a sum shows whether they accept it.
func rangesOf(info *decl.Entity) map[string]engine.Range {
	ranges := map[string]engine.Range{}
	for _, f := range info.GoFields {
		t := f.Go.Type
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if f.Type != design.Number || decodesItself(t) || decodesItself(info.Type) {
			continue
		}
		one := big.NewInt(1)
		switch zero := reflect.Zero(t); {
		case zero.CanInt():
			limit := new(big.Int).Lsh(one, uint(t.Bits()-1))
			ranges[f.Name] = engine.Range{Least: new(big.Int).Neg(limit), Most: limit.Sub(limit, one)}
		case zero.CanUint():
			limit := new(big.Int).Lsh(one, uint(t.Bits()))
			ranges[f.Name] = engine.Range{Least: new(big.Int), Most: limit.Sub(limit, one)}
		case zero.CanFloat(), t.Kind() == reflect.String:
			ranges[f.Name] = engine.Range{}
		}
	}
	return ranges
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[attributevalue.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}
