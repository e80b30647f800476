package stream

import (
	"maps"
	"testing"
)

// Position.MarshalText wrote this at commit 35952a4. The checkpoints of mirrors
// and of contract steps hold such text.
const positionOfFormat1 = "AR+LCAAAAAAAAP90j01qAzEMhfc9htbjjqzxr27QfS+gqQ1dNBmwHUoJvnuZOCWFafXAaOH3fegKUs7A+8vyWTl9neW0pZUvVWWpTWnWtBjrfIioiZusH3neSsqlzrWVLKeZkLxCrZBecWE0jPbZ+QAT1HcpqQJfx/aSFI7RPoZgI97ACmVk/yjAoPEwhnYcsInRhWWC7b6aCRJwK5fcpz8ljtyQ6HXkR0JHCfpfEvOQuP/Yjgab3kZul95L9tG3vfen7wAAAP//hALZDWoBAAA="

func TestAPositionOfFormat1Opens(t *testing.T) {
	t.Parallel()
	var p Position
	if err := p.UnmarshalText([]byte(positionOfFormat1)); err != nil {
		t.Fatal(err)
	}
	if want := "arn:aws:dynamodb:us-east-1:123456789012:table/orders/stream/2027-01-02T03:04:05.678"; p.StreamARN() != want {
		t.Errorf("the stream is %s, want %s", p.StreamARN(), want)
	}
	want := map[string]cursor{
		"shardId-00000001798859045678-0a0a0a0a": {After: "100000000000000000042", Since: 499683, OpenAt: 499684, Done: true},
		"shardId-00000001798862645678-1b1b1b1b": {After: "200000000000000000007", Since: 499684, OpenAt: 499686},
		"shardId-00000001798866245678-2c2c2c2c": {Since: 499685, OpenAt: 499685},
	}
	if !maps.Equal(p.cursors, want) {
		t.Errorf("the shards are at %v, want %v", p.cursors, want)
	}
}
