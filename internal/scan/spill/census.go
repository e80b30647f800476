package spill

import "context"

// maxOrphans bounds the keys that a [Census] lists.
const maxOrphans = 100

// Census counts the keys of one table, in a sample of the entries.
type Census struct {
	// Found counts the keys at which the table had an item, and Wanted those at which it should.
	Found, Wanted int
	// Unwanted counts the items that were found but not wanted. Orphans lists the first of them.
	Unwanted int
	Orphans  []Key
}

// Census counts the keys of the named tables. All of the named scans must be complete. Each hash
// partition is a fair sample, so it joins only as many as it takes to see about a thousand items of
// each table.
func (p *Comparison) Census(ctx context.Context, tables []string, scans ...string) (map[string]*Census, error) {
	const enough = 1000
	objects, err := p.complete(scans)
	all := map[string]*Census{}
	for _, name := range tables {
		all[name] = new(Census)
	}
	for partition, short := 0, len(all) > 0; partition < Partitions && short && err == nil; partition++ {
		err = p.join(ctx, objects, partition, 0, func(g *group) bool {
			m := g.suspect(p.tables)
			if c := all[m.Target.Table.Name]; c != nil {
				c.count(m)
			}
			return true
		})
		short = false
		for _, c := range all {
			short = short || c.Found+c.Wanted < 2*enough
		}
	}
	return all, err
}

func (c *Census) count(m Suspect) {
	if len(m.Sources) > 0 {
		c.Wanted++
	}
	if !m.Found {
		return
	}
	if c.Found++; len(m.Sources) == 0 {
		if c.Unwanted++; len(c.Orphans) < maxOrphans {
			c.Orphans = append(c.Orphans, m.Target)
		}
	}
}
