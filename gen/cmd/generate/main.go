// Command generate rewrites every z*.go file from the tables under gen. It needs
// none of NVIDIA's files. Run it in the module's root:
//
//	go run ./gen/cmd/generate
package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/purecuda/purecuda/gen/internal/emit"
	"github.com/purecuda/purecuda/gen/internal/symtab"
)

// libraries names each table's folder under gen, and the function that binds it.
var libraries = []struct {
	name string
	bind func(*symtab.Table) (emit.Files, error)
}{
	{"cuda", emit.Driver},
	{"nvrtc", emit.NVRTC},
}

func main() {
	if len(os.Args) != 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./gen/cmd/generate")
		os.Exit(2)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func run() error {
	all := emit.Files{}
	for _, lib := range libraries {
		dir := filepath.Join("gen", lib.name)
		if _, err := os.Stat(dir); err != nil {
			return fmt.Errorf("%w; run this in the module's root", err)
		}
		table, err := symtab.Load(dir)
		if err != nil {
			return err
		}
		files, err := lib.bind(table)
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		maps.Copy(all, files)
	}
	return all.Write(".")
}
