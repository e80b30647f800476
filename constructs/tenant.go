package constructs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/codec"
)

// ForTenant limits some access to the records of one tenant, by a dynamodb:LeadingKeys condition.
// Every table that the access reaches needs ap.Tenant, and it cannot include a scan, which IAM
// cannot limit. Where the history has steps from before the table had a tenant, set Options.Finished.
func ForTenant(tenant string, access ...Access) Access {
	prefix, err := codec.TenantPrefix(tenant)
	// IAM would take these for wildcards or a variable.
	literal := strings.NewReplacer("*", "${*}", "?", "${?}", "$", "${$}")
	return leading(literal.Replace(prefix)+"*", err, access)
}

var tagKey = regexp.MustCompile(`^[\w.:/=+@-]{1,128}$`)

// ForTenantInTag is [ForTenant] for the tenant in a tag of the caller, such as a session tag given
// when a role is assumed. A caller without the tag is denied. So is one whose tag has a space, since
// keys hold a space in another form.
func ForTenantInTag(tag string, access ...Access) Access {
	var err error
	if !tagKey.MatchString(tag) {
		err = fmt.Errorf("%q is not the key of a tag: use letters, digits and _.:/=+@-", tag)
	}
	return leading("${aws:PrincipalTag/"+tag+"}#*", err, access)
}

// leading limits access to the partition keys that match a pattern.
func leading(pattern string, invalid error, access []Access) Access {
	return Access{
		check: func(m *ap.Model) error {
			err := invalid
			for _, a := range access {
				if a.everyStep {
					err = errors.Join(err, errors.New("the access Plan and Migrate cover every tenant: grant them apart"))
				} else if a.check != nil {
					err = errors.Join(err, a.check(m))
				}
			}
			return err
		},
		need: func(p *permissions, d *design.Design) {
			if p.tenants[pattern] == nil {
				p.tenants[pattern] = newPermissions(p.stage)
			}
			own := newPermissions(p.stage)
			own.model = p.model
			for _, a := range access {
				a.need(own, d)
			}
			if len(own.tenants) > 0 {
				p.refusal = errors.New("one ForTenant is inside another: give each its own access")
			}
			for resource, actions := range own.actions {
				p.tenants[pattern].add(resource, actions)
				if err := p.checkTenanted(d, resource, actions); err != nil {
					p.refusal = err
				}
			}
		},
	}
}

// checkTenanted refuses actions on a table or index that LeadingKeys would not hold to one tenant.
func (p *permissions) checkTenanted(d *design.Design, resource string, actions []string) error {
	if slices.Contains(actions, "Scan") {
		return fmt.Errorf("IAM cannot limit a scan of %s to one tenant: take it out of ForTenant", resource)
	}
	table, _, _ := strings.Cut(resource, "/")
	for i := range d.Entities {
		e := &d.Entities[i]
		for _, l := range codec.WrittenLayouts(e) {
			if p.stage.TableName(d.Table(l.Table)) == table && !codec.BeginsWith(l, p.tenantOf(e.ID, l)) {
				return fmt.Errorf("the keys of %s in %s do not begin with a tenant at every step: give its table ap.Tenant, and set Options.Finished to the contract step after that", e.ID, table)
			}
		}
	}
	return nil
}

// tenantOf returns the tenant field of an entity. One that is no longer declared had it first in its key.
func (p *permissions) tenantOf(entity string, l *design.Layout) string {
	if e := p.model.Entity(entity); e != nil {
		return e.Tenant
	}
	return append(slices.Clip(l.Key), "")[0]
}
