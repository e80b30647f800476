// Package terraform reads the tables of Terraform's source, state or plan.
//
// State and plans hold the values of each aws_dynamodb_table (state.go). source.go and module.go work
// out the same values from source, as far as it gives them. This file turns them into a table.
package terraform

import (
	"cmp"
	"regexp"

	"github.com/keyshift-dev/keyshift/internal/importer"
	"github.com/keyshift-dev/keyshift/internal/importer/tree"
)

const tableType = "aws_dynamodb_table"

// otherTypes says what to do about the resources that define a table or an index in another way.
var otherTypes = map[string]string{
	"aws_dynamodb_global_secondary_index": "declare the index with ap.GSI, or import the live table with --table.",
	"awscc_dynamodb_table":                "import the live table with --table.",
	"awscc_dynamodb_global_table":         "import the live table with --table.",
}

type fields = map[string]*tree.Node

// addResource adds a table, given the values of its resource. It passes over other resources.
func addResource(s *importer.Source, kind, id string, at tree.Place, values *tree.Node) error {
	if advice := otherTypes[kind]; advice != "" {
		s.Skip(kind+"."+id, at.Errorf("%s", advice))
	}
	if kind != tableType {
		return nil
	}
	hashKey, ttl := values.Get("hash_key"), values.Get("ttl").Item(0)
	return s.Define(id, at, at.Map(fields{
		"TableName": values.Get("name"),
		"KeySchema": keySchema(at, hashKey, values),
		"AttributeDefinitions": values.Get("attribute").Each(func(a *tree.Node) *tree.Node {
			return a.Map(fields{"AttributeName": a.Get("name"), "AttributeType": a.Get("type")})
		}),
		"GlobalSecondaryIndexes":  values.Get("global_secondary_index").Each(func(x *tree.Node) *tree.Node { return index(x, x.Get("hash_key")) }),
		"LocalSecondaryIndexes":   values.Get("local_secondary_index").Each(func(x *tree.Node) *tree.Node { return index(x, hashKey) }),
		"TimeToLiveSpecification": at.Map(fields{"AttributeName": ttl.Get("attribute_name"), "Enabled": ttl.Get("enabled")}),
	}))
}

func index(x, hashKey *tree.Node) *tree.Node {
	return x.Map(fields{
		"IndexName":  x.Get("name"),
		"KeySchema":  keySchema(x.Place, hashKey, x),
		"Projection": x.Map(fields{"ProjectionType": x.Get("projection_type"), "NonKeyAttributes": x.Get("non_key_attributes")}),
	})
}

// keySchema reads the key of a table or an index: from key_schema blocks if it has any, and otherwise
// from its hash and range keys.
func keySchema(at tree.Place, hashKey, owner *tree.Node) *tree.Node {
	key := func(name, role *tree.Node) *tree.Node {
		if name == nil || name.Is(tree.Text) && name.Value() == "" { // State has "" for no key.
			return nil
		}
		return name.Map(fields{"AttributeName": name, "KeyType": role})
	}
	if blocks := owner.Get("key_schema"); blocks.Item(0) != nil {
		return blocks.Each(func(k *tree.Node) *tree.Node { return key(k.Get("attribute_name"), k.Get("key_type")) })
	}
	return at.List(key(hashKey, at.Text("HASH")), key(owner.Get("range_key"), at.Text("RANGE")))
}

// registryModule matches the source of the module that most teams make their tables with, in the registry or in Git.
var registryModule = regexp.MustCompile(`terraform-aws-modules/(dynamodb-table/aws|terraform-aws-dynamodb-table(\.git)?(\?.*)?)$`)

// registryValues returns the values of the table that that module makes from its inputs.
func registryValues(in *tree.Node) *tree.Node {
	// An input lists indexes, or holds them by name.
	indexes := func(input string) *tree.Node {
		all := in.Get(input)
		if !all.Is(tree.Map) {
			return all
		}
		var list []*tree.Node
		for _, name := range all.Keys() {
			x := all.Get(name)
			if x.Is(tree.Map) && x.Get("name") == nil {
				x.Set("name", x.Text(name))
			}
			list = append(list, x)
		}
		return all.List(list...)
	}
	ttl := cmp.Or(in.Get("ttl"), in.Map(fields{"attribute_name": in.Get("ttl_attribute_name"), "enabled": in.Get("ttl_enabled")}))
	return in.Map(fields{
		"name": in.Get("name"), "hash_key": in.Get("hash_key"), "range_key": in.Get("range_key"), "attribute": in.Get("attributes"),
		"global_secondary_index": indexes("global_secondary_indexes"), "local_secondary_index": indexes("local_secondary_indexes"),
		"ttl": in.List(ttl),
	})
}
