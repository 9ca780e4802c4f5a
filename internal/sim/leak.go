package sim

import (
	"fmt"
	"maps"
	"slices"
)

// maxLeakLines bounds a report.
const maxLeakLines = 50

// Leaks describes what has been made and not yet released. After a fault the
// driver refuses most releases, so of a faulted device only contexts count.
func (m *Machine) Leaks() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.leaks()
}

// Swept counts, by kind, what was never released but went with its context.
func (m *Machine) Swept() map[string]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.swept)
}

func (m *Machine) leaks() []string {
	counts := map[string]int{}
	add := func(d *device, what string) {
		if d.fault == 0 {
			counts[fmt.Sprintf("%s on device %d", what, d.ordinal)]++
		}
	}
	for _, ctx := range m.contexts.live {
		switch {
		case ctx.retains > 0:
			counts[fmt.Sprintf("retain of the primary context of device %d", ctx.dev.ordinal)] = ctx.retains
		case ctx.active:
			counts[fmt.Sprintf("context on device %d", ctx.dev.ordinal)]++
		}
	}
	for _, a := range m.space.sorted {
		if !a.released && a.kind != globalMemory {
			add(a.dev, fmt.Sprintf("%d bytes of %s from %s", a.size, a.kind, a.madeBy))
		}
	}
	for _, s := range m.streams.live {
		add(s.ctx.dev, "stream")
	}
	for _, e := range m.events.live {
		add(e.ctx.dev, "event")
	}
	for _, mod := range m.modules.live {
		add(mod.ctx.dev, mod.String())
	}
	for _, p := range m.pools.live {
		if p != p.dev.defaultPool {
			add(p.dev, "memory pool")
		}
	}
	for _, g := range m.graphs.live {
		add(g.dev, "graph")
	}
	for _, x := range m.execs.live {
		add(x.dev, "executable graph")
	}
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		if len(lines) == maxLeakLines {
			return append(lines, fmt.Sprintf("and %d more kinds", len(counts)-maxLeakLines))
		}
		if n := counts[what]; n > 1 {
			what = fmt.Sprintf("%s (%d times)", what, n)
		}
		lines = append(lines, what)
	}
	return lines
}
