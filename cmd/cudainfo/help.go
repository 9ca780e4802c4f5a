package main

import (
	"cmp"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/purecuda/purecuda/ptds"
)

type help struct {
	Usage string `json:"usage"`
}

func helpFor(cmd *command) help {
	var b strings.Builder
	row := func(left, right string) { fmt.Fprintf(&b, "  %-22s%s\n", left, right) }
	if cmd.name == "" {
		b.WriteString("Usage: cudainfo [command] [flags]\n\nCommands:\n")
		for _, c := range commands {
			row(cmp.Or(c.name, "(none)"), c.summary)
		}
	} else {
		fmt.Fprintf(&b, "Usage: %s [flags]\n\n  %s\n", cmd.title(), cmd.summary)
	}
	b.WriteString("\nFlags:\n")
	cmd.flagSet(new(options)).VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		row("-"+f.Name+" "+value, usage)
	})
	fmt.Fprintf(&b, `
Environment:
  %s=1  use per-thread default streams
  PURECUDA_LIBRARY=path                 the driver library, or its folder

Exit status: 0 fine, 1 no usable driver or device, 2 bad usage or configuration.

Example:
  %s`, ptds.EnvVar, cmd.example)
	return help{b.String()}
}

func (h help) text(p *printer) {
	for line := range strings.SplitSeq(h.Usage, "\n") {
		p.line(line)
	}
}

type version struct {
	Version  string `json:"version"`
	Go       string `json:"go_version"`
	Platform string `json:"platform"`
}

func buildVersion() version {
	v := version{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(info.Main.Version, v.Version)
	}
	return v
}

func (v version) text(p *printer) { p.line("cudainfo " + v.Version + " " + v.Go + " " + v.Platform) }
