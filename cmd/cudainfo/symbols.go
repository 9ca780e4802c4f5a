package main

import (
	"fmt"

	"github.com/purecuda/purecuda/driver"
)

type symbol struct {
	Name      string `json:"name"`
	Symbol    string `json:"symbol"`
	Available bool   `json:"available"`
	Since     string `json:"since"`
}

type symbolList struct {
	loadedDriver
	Symbols []symbol `json:"symbols"`
}

func runSymbols(inv *invocation) (result, error) {
	r := &symbolList{Symbols: []symbol{}}
	if err := r.load(inv); err != nil {
		return r, err
	}
	all, err := driver.Symbols()
	for _, s := range all {
		r.Symbols = append(r.Symbols, symbol{Name: s.Name, Symbol: s.Export, Available: s.Available, Since: cudaVersion(s.Since)})
	}
	return r, err
}

func (r *symbolList) text(p *printer) {
	if len(r.Symbols) == 0 {
		return
	}
	// A few names are very long, so the short columns come first.
	rows := [][]string{{"STATUS", "SINCE", "FUNCTION", "EXPORT"}}
	available := 0
	for _, s := range r.Symbols {
		state := "missing"
		if s.Available {
			state = "ok"
			available++
		}
		rows = append(rows, []string{state, s.Since, s.Name, s.Symbol})
	}
	p.table("", rows)
	// After the long list, where the eye lands.
	p.blank()
	r.loadedDriver.text(p)
	p.field("Available", fmt.Sprintf("%d of %d functions", available, len(r.Symbols)))
}
