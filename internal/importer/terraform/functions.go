package terraform

import (
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// functions returns those of Terraform's functions that names and keys are made with. None reads a file.
func functions() map[string]function.Function {
	return map[string]function.Function{
		"can": tryfunc.CanFunc, "try": tryfunc.TryFunc,
		"coalesce": variadic(coalesce), "length": variadic(length), "lookup": variadic(lookup), "replace": variadic(replace),

		"format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc, "join": stdlib.JoinFunc, "split": stdlib.SplitFunc,
		"lower": stdlib.LowerFunc, "upper": stdlib.UpperFunc, "title": stdlib.TitleFunc, "substr": stdlib.SubstrFunc,
		"trim": stdlib.TrimFunc, "trimspace": stdlib.TrimSpaceFunc, "trimprefix": stdlib.TrimPrefixFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"regex": stdlib.RegexFunc, "jsondecode": stdlib.JSONDecodeFunc, "min": stdlib.MinFunc, "max": stdlib.MaxFunc,

		"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc,
		"distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc,
		"merge": stdlib.MergeFunc, "range": stdlib.RangeFunc, "setproduct": stdlib.SetProductFunc, "setunion": stdlib.SetUnionFunc,
		"slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

		"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
		"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	}
}

// variadic makes a function of any arguments, for those that Terraform defines otherwise than cty does.
// An unknown argument makes the result unknown.
func variadic(call func([]cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args) },
	})
}

var errArguments = errors.New("these arguments give no value")

// coalesce passes over empty strings as well as nulls.
func coalesce(args []cty.Value) (cty.Value, error) {
	for _, v := range args {
		if !v.IsNull() && !v.RawEquals(cty.StringVal("")) {
			return v, nil
		}
	}
	return cty.NilVal, errArguments
}

// length also takes a string or an object.
func length(args []cty.Value) (cty.Value, error) {
	switch {
	case len(args) == 1 && args[0].Type() == cty.String:
		return stdlib.Strlen(args[0])
	case len(args) == 1 && args[0].Type().IsObjectType():
		return cty.NumberIntVal(int64(len(args[0].Type().AttributeTypes()))), nil
	}
	return stdlib.LengthFunc.Call(args)
}

// lookup allows a default that is null, or none.
func lookup(args []cty.Value) (cty.Value, error) {
	if len(args) < 2 || args[0].IsNull() || !args[0].CanIterateElements() {
		return cty.NilVal, errArguments
	}
	for key, value := range args[0].Elements() {
		if key.RawEquals(args[1]) {
			return value, nil
		}
	}
	if len(args) == 2 {
		return cty.NilVal, errArguments
	}
	return args[2], nil
}

// replace takes text between slashes as a regular expression.
func replace(args []cty.Value) (cty.Value, error) {
	if len(args) == 3 && args[1].Type() == cty.String && !args[1].IsNull() {
		if text := args[1].AsString(); len(text) > 1 && strings.HasPrefix(text, "/") && strings.HasSuffix(text, "/") {
			return stdlib.RegexReplace(args[0], cty.StringVal(text[1:len(text)-1]), args[2])
		}
	}
	return stdlib.ReplaceFunc.Call(args)
}
