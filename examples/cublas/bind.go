//go:build !nocuda && !android && (linux || windows) && (amd64 || arm64)

package main

import (
	"github.com/ebitengine/purego"

	"github.com/purecuda/purecuda/loader"
)

// bind makes *fn call the export of that name.
func bind[F any](lib *loader.Library, name string, fn *F) error {
	addr, err := lib.Lookup(name)
	if err == nil {
		purego.RegisterFunc(fn, addr)
	}
	return err
}
