package accesspatterns

// Table is a declared table, which holds one entity or many. When its key
// changes, a new physical table takes the place of the old one.
type Table struct {
	origin
	model   *Model
	options []TableOption
}

// Table declares a table. Its ID is frozen, and is its name unless [Named]
// gives another. By default its keys are the strings "pk" and "sk", which any
// number of entities can share.
func (m *Model) Table(id string, options ...TableOption) *Table {
	if m == nil {
		m = NewModel("")
	}
	t := &Table{origin: declared(id), model: m, options: options}
	m.tables = append(m.tables, t)
	m.changed()
	return t
}

// orNameless stands in for a nil table, so that what is declared on it has a
// fault to report.
func (t *Table) orNameless() *Table {
	if t == nil {
		return NewModel("").Table("")
	}
	return t
}

// ID returns the table's ID.
func (t *Table) ID() string { return t.id }

// Model returns the model that the table belongs to.
func (t *Table) Model() *Model { return t.model }

// TableOption is an option of [Model.Table].
type TableOption func(*tableSpec)

// Named pins the table's name, before a stage's prefix. A new name is a new
// table. If the key changes and the name does not, the new table gets a suffix.
func Named(name string) TableOption { return func(t *tableSpec) { t.Name = name } }

// NaturalKeys keys a table of one entity, and its indexes, by the entity's own
// attributes wherever one attribute will do. An entity with one key field gets
// a table with no sort key.
func NaturalKeys() TableOption { return func(t *tableSpec) { t.Natural = true } }

// NoSortKey gives the table only a partition key, which holds all key fields.
func NoSortKey() TableOption { return func(t *tableSpec) { t.NoSortKey = true } }

// AllowLSI lets a [Consistent] pattern have a local secondary index. An LSI caps
// each partition at 10 GB for good, and a new one needs a new table.
func AllowLSI() TableOption { return func(t *tableSpec) { t.AllowLSI = true } }

// MultiAttributeKeys lets a new GSI be keyed by several of an entity's own
// attributes, which needs no backfill.
func MultiAttributeKeys() TableOption { return func(t *tableSpec) { t.MultiAttribute = true } }

// NoStream turns off the table's stream. Feeds and mirrors need it, and a contract step reads it
// to find writes that bypass the store.
func NoStream() TableOption { return func(t *tableSpec) { t.NoStream = true } }

// Existing says that another stack owns the table, so Keyshift neither creates nor changes it. It
// needs a pinned [Key], and gets no stage prefix.
func Existing() TableOption { return func(t *tableSpec) { t.Existing = true } }

// ShortKeys puts a letter or two in derived keys in place of each ID and field name, as in
// "c#ann#" for "customerId#ann#". An index for a pattern with an order also leaves out the rest of
// the record's key, so records that tie come in an order of DynamoDB's. Each key is stored again in
// every index, so this adds up. Keys that are frozen already stay as they are.
func ShortKeys() TableOption { return func(t *tableSpec) { t.ShortKeys = true } }
