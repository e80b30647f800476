package store

import (
	"fmt"
	"reflect"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyshift-dev/keyshift/design"
	"github.com/keyshift-dev/keyshift/internal/ddb"
	"github.com/keyshift-dev/keyshift/internal/engine"
)

// tenant is the value that a bound store's records have in their [ap.Tenant] field.
type tenant struct{ value reflect.Value }

// ForTenant returns a store that reaches only one tenant's records, in every table that has an
// [ap.Tenant] field. It shares everything else with db, so make one for each request.
//
// A key, a record or a query's parameters with any other value in that field give
// [ErrOtherTenant], before any request. So do a scan, and an update that would move a record to
// another tenant. [Decode] leaves out other tenants' changes. Binding a bound store to
// another tenant gives one that refuses both.
func ForTenant[V comparable](db *DB, id V) *DB {
	bound := *db
	if bound.tenant = new(tenant); db.tenant == nil || db.tenant.value.Equal(reflect.ValueOf(id)) {
		bound.tenant.value = reflect.ValueOf(id)
	}
	return &bound
}

// confined reports whether the store may reach only some of an entity's records.
func (db *DB) confined(e *entity) bool { return db.tenant != nil && e.info.Tenant != "" }

// checkTenant refuses a record or a key of another tenant.
func (db *DB) checkTenant(e *entity, record design.Item) error {
	if !db.confined(e) {
		return nil
	}
	if db.tenant.value.IsValid() {
		own, err := asField(e.info.GoField(e.info.Tenant), db.tenant.value)
		if err == nil && !ddb.Absent(own) && ddb.Equal(own, record[e.info.Tenant]) {
			return nil
		}
	}
	return ErrOtherTenant
}

// confine makes a write fail unless its record is the tenant's, before and after.
func (db *DB) confine(e *entity, w *engine.Write) {
	if w.Err == nil && db.confined(e) {
		w.Err = db.checkTenant(e, db.engine.Key(*w))
		w.Accepts = func(record design.Item) error { return db.checkTenant(e, record) }
	}
}

// checkParams refuses a query of another tenant's records.
func (db *DB) checkParams(p *pattern, params []types.AttributeValue) error {
	for _, e := range p.members {
		if !db.confined(e) {
			continue
		}
		given := design.Item{}
		for i, f := range p.info.Params {
			given[f.Name] = params[i]
		}
		if err := db.checkTenant(e, given); err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) mayScan(e *entity) error {
	if db.confined(e) {
		return fmt.Errorf("scan %s: %w: a scan reads every tenant's items, so use a query", e.ID(), ErrOtherTenant)
	}
	return nil
}
