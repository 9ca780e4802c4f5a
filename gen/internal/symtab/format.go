package symtab

import (
	"bytes"
	"fmt"
	"strings"
)

const header = `# Written by "go run ./gen/cmd/import". DO NOT EDIT: decisions belong in overrides.txt.
# The format is in docs/generator.md. The names, values, layouts and signatures come
# from NVIDIA's headers: see NOTICE for their disclaimer and U.S. Government End Users notice.

`

// Format returns the text that Parse reads.
func (t *Table) Format() []byte {
	var b bytes.Buffer
	b.WriteString(header)
	for _, f := range t.Funcs {
		fmt.Fprintf(&b, "func %s group=%s export=%s since=%d", f.Name, f.Group, f.Export, f.Since)
		if f.PerThread != "" {
			fmt.Fprintf(&b, " perthread=%s perthreadsince=%d", f.PerThread, f.PerThreadSince)
		}
		fmt.Fprintf(&b, "%s%s %s\n", flag(f.Deprecated, "deprecated"), flag(f.Older, "older"), Signature(f.Params, f.Result))
	}
	b.WriteByte('\n')
	for _, d := range t.Types {
		fmt.Fprintf(&b, "%s %s", d.Kind, d.Name)
		switch d.Kind {
		case Scalar, Alias:
			fmt.Fprintf(&b, " %s", d.Type)
		case Callback:
			fmt.Fprintf(&b, " %s", Signature(d.Fields, d.Type))
		case Struct, Union:
			fmt.Fprintf(&b, " size=%d align=%d", d.Size, d.Align)
			for _, f := range d.Fields {
				fmt.Fprintf(&b, "\n\tfield %s %d %s", f.Name, f.Offset, f.Type)
			}
		case Enum:
			for _, v := range d.Values {
				fmt.Fprintf(&b, "\n\tvalue %s %d%s", v.Name, v.Value, flag(v.Deprecated, "deprecated"))
			}
		case Handle:
		}
		b.WriteByte('\n')
	}
	b.WriteByte('\n')
	for _, c := range t.Consts {
		fmt.Fprintf(&b, "const %s %d", c.Name, c.Value)
		if c.Type != nil {
			fmt.Fprintf(&b, " %s", c.Type)
		}
		b.WriteByte('\n')
	}
	return b.Bytes()
}

func flag(set bool, name string) string {
	if set {
		return " " + name
	}
	return ""
}

// Signature formats parameters and a result as the table does.
func Signature(params []*Var, result *Type) string {
	list := make([]string, len(params))
	for i, p := range params {
		list[i] = p.Name + " " + p.Type.String()
	}
	return "(" + strings.Join(list, ", ") + ") " + result.String()
}
