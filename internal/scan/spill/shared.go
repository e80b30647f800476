package spill

import "slices"

// Unscanned returns the segments that the named scan has not finished, of this many.
func (p *Pass) Unscanned(scan string, segments int) []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	var left []int
	for segment := range segments {
		if s := p.scans[scan]; s == nil || !s.cursors[segment].Done {
			left = append(left, segment)
		}
	}
	return left
}

// ID tells these files from those of a pass that began again under the same name.
func (p *Pass) ID() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	names := []string{"~"} // It follows every name.
	for _, o := range p.objects {
		names = append(names, o.name[len(p.folder):])
	}
	return slices.Min(names)
}
