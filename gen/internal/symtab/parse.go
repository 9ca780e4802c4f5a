package symtab

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// eachLine calls f with the first two words and the rest of each line that is
// not blank or a comment, and puts the file and line before its error.
func eachLine(file string, text []byte, f func(line int, keyword, name, rest string) error) error {
	for i, line := range strings.Split(string(text), "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		if len(words) < 2 {
			return fmt.Errorf("%s:%d: %s needs a name", file, i+1, words[0])
		}
		if err := f(i+1, words[0], words[1], strings.Join(words[2:], " ")); err != nil {
			return fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
	}
	return nil
}

// Parse reads a table. An error names the file and the line.
func Parse(file string, text []byte) (*Table, error) {
	p := parser{declared: map[string]int{}}
	if err := eachLine(file, text, p.parseLine); err != nil {
		return nil, err
	}
	for _, u := range p.uses {
		if !p.table.knows(u.name) {
			return nil, fmt.Errorf("%s:%d: type %s is not declared", file, u.line, u.name)
		}
	}
	return &p.table, nil
}

func (t *Table) knows(name string) bool {
	_, builtin := builtinSizes[name]
	return builtin || t.Decl(name) != nil
}

type use struct {
	name string
	line int
}

type parser struct {
	table    Table
	line     int
	open     *Decl // takes the field and value lines that follow
	declared map[string]int
	uses     []use
}

func (p *parser) parseLine(line int, keyword, name, rest string) error {
	p.line = line
	if keyword == "field" {
		return p.field(name, rest)
	}
	if first, ok := p.declared[name]; ok {
		return fmt.Errorf("%s is already declared on line %d", name, first)
	}
	p.declared[name] = line
	if keyword == "value" {
		return p.value(name, rest)
	}
	p.open = nil
	switch keyword {
	case "func":
		return p.function(name, rest)
	case "const":
		return p.constant(name, rest)
	}
	return p.decl(&Decl{Kind: Kind(keyword), Name: name}, rest)
}

func (p *parser) decl(d *Decl, rest string) (err error) {
	switch d.Kind {
	case Handle, Enum:
		err = attributes{}.parse(rest)
	case Scalar:
		d.Type, err = p.typ(rest)
	case Alias:
		// An alias follows its target, so aliases form no cycle.
		if p.table.Decl(rest) == nil {
			return fmt.Errorf("alias of %q, which no earlier line declares", rest)
		}
		d.Type = &Type{Name: rest}
	case Callback:
		d.Fields, d.Type, err = p.signature(rest)
	case Struct, Union:
		err = attributes{numbers: map[string]*int{"size": &d.Size, "align": &d.Align}}.parse(rest)
		if err == nil && (d.Size <= 0 || d.Align <= 0 || d.Size%d.Align != 0) {
			err = errors.New("size must be a positive multiple of align")
		}
	default:
		err = fmt.Errorf("unknown keyword %q", d.Kind)
	}
	p.open = d
	p.table.Types = append(p.table.Types, d)
	return err
}

func (p *parser) field(name, rest string) error {
	if p.open == nil || p.open.Kind != Struct && p.open.Kind != Union {
		return errors.New("field outside a struct or union")
	}
	number, rest, _ := strings.Cut(rest, " ")
	offset, err := strconv.Atoi(number)
	if err != nil || offset < 0 || offset >= p.open.Size {
		return fmt.Errorf("bad offset %q", number)
	}
	typ, err := p.typ(rest)
	p.open.Fields = append(p.open.Fields, &Var{Name: name, Type: typ, Offset: offset})
	return err
}

func (p *parser) value(name, rest string) error {
	if p.open == nil || p.open.Kind != Enum {
		return errors.New("value outside an enum")
	}
	number, rest, _ := strings.Cut(rest, " ")
	n, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return fmt.Errorf("bad number %q", number)
	}
	v := Value{Name: name, Value: n}
	err = attributes{flags: map[string]*bool{"deprecated": &v.Deprecated}}.parse(rest)
	p.open.Values = append(p.open.Values, v)
	return err
}

func (p *parser) constant(name, rest string) error {
	number, rest, typed := strings.Cut(rest, " ")
	n, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return fmt.Errorf("bad number %q", number)
	}
	c := &Const{Name: name, Value: n}
	if typed {
		c.Type, err = p.typ(rest)
	}
	p.table.Consts = append(p.table.Consts, c)
	return err
}

func (p *parser) function(name, rest string) error {
	f := &Func{Name: name}
	open := strings.Index(rest, "(")
	if open < 0 {
		return errors.New("no parameter list")
	}
	err := attributes{
		words:   map[string]*string{"group": &f.Group, "export": &f.Export, "perthread": &f.PerThread},
		numbers: map[string]*int{"since": &f.Since, "perthreadsince": &f.PerThreadSince},
		flags:   map[string]*bool{"deprecated": &f.Deprecated, "older": &f.Older},
	}.parse(rest[:open])
	if err != nil {
		return err
	}
	if f.Group == "" || f.Export == "" {
		return errors.New("a function needs group= and export=")
	}
	f.Params, f.Result, err = p.signature(rest[open:])
	p.table.Funcs = append(p.table.Funcs, f)
	return err
}

func (p *parser) signature(s string) (params []*Var, result *Type, err error) {
	list, after, closed := strings.Cut(s, ") ")
	list, opened := strings.CutPrefix(list, "(")
	if !opened || !closed {
		return nil, nil, fmt.Errorf("bad signature %q: want (name type, ...) result", s)
	}
	if list != "" {
		for param := range strings.SplitSeq(list, ", ") {
			name, text, _ := strings.Cut(param, " ")
			typ, err := p.typ(text)
			if err != nil || name == "" {
				return nil, nil, fmt.Errorf("bad parameter %q: want a name and a type", param)
			}
			params = append(params, &Var{Name: name, Type: typ})
		}
	}
	result, err = p.typ(after)
	return params, result, err
}

func (p *parser) typ(s string) (*Type, error) {
	t, err := ParseType(s)
	if err == nil {
		p.uses = append(p.uses, use{t.Base(), p.line})
	}
	return t, err
}

// attributes says where each key=value pair and each flag of a line goes.
type attributes struct {
	words   map[string]*string
	numbers map[string]*int
	flags   map[string]*bool
}

func (a attributes) parse(s string) error {
	for word := range strings.FieldsSeq(s) {
		key, value, _ := strings.Cut(word, "=")
		switch {
		case a.flags[word] != nil:
			*a.flags[word] = true
		case a.words[key] != nil:
			*a.words[key] = value
		case a.numbers[key] != nil:
			n, err := strconv.Atoi(value)
			if err != nil {
				return fmt.Errorf("bad number in %q", word)
			}
			*a.numbers[key] = n
		default:
			return fmt.Errorf("unknown attribute %q", word)
		}
	}
	return nil
}
