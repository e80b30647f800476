package decl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keyshift-dev/keyshift/design"
)

// validateTenant makes sure that every key of the table can begin with its tenant.
func (t *Table) validateTenant(m *Model) {
	if t.Tenant == "" {
		return
	}
	if t.Key != nil || t.Indexes != nil || t.Natural || t.MultiAttribute {
		t.Fault(invalid, "has a tenant, which only derived keys can begin with", "remove Tenant; or remove Key, the pinned indexes, NaturalKeys and MultiAttributeKeys")
	}
	for _, e := range m.EntitiesOf(t.ID) {
		if f := e.Field(t.Tenant); f == nil || f.Type != design.String || e.Partition == 0 || e.Key[0] != t.Tenant {
			e.Fault("tenant-missing", fmt.Sprintf("is in a table whose tenant is %q, and that is not the first field of its partition key, as a string", t.Tenant),
				"put it first in the key struct and in any PartitionBy, or give the entity another table")
		}
		// Stores write kept records with their owner, whichever tenant a store is bound to.
		if k := e.Keep; k != nil && m.Entity(k.Owner) != nil && cmp.Or(k.Fields[t.Tenant], t.Tenant) != m.Entity(k.Owner).Tenant {
			e.Fault("tenant-missing", fmt.Sprintf("takes its tenant %q from a field of %s that is not that entity's tenant, so one tenant's writes could change another's records", t.Tenant, k.Owner),
				"give both tables a tenant, and copy the one from the other")
		}
	}
	for _, p := range m.Reads() {
		remapped := func(member design.Member) bool { return !slices.Equal(FieldsOf(member, t.Tenant), []string{t.Tenant}) }
		if p.Table == t.ID && (!slices.Contains(p.Query.Equal, t.Tenant) || slices.ContainsFunc(p.Query.Members, remapped)) {
			p.Fault("tenant-missing", fmt.Sprintf("could read the records of any tenant, since %q is not one of its parameters", t.Tenant),
				"add it to the parameters, with no Match, AnyOf, IgnoreCase or FilterBy; to read every tenant's records, scan")
		}
	}
}
