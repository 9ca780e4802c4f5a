package symtab

// hideUnionPointers turns every pointer stored in a union into a uintptr. A
// union's bytes may be any member's, and the collector, or a write barrier,
// must never take them for a pointer.
//
// A struct that is also used outside unions keeps its pointers, and the union
// gets a copy named after the member.
func (t *Table) hideUnionPointers() {
	outside := map[*Decl]bool{}
	var mark func(vars []*Var)
	mark = func(vars []*Var) {
		for _, v := range vars {
			d := t.Resolve(&Type{Name: v.Type.Base()})
			if d != nil && d.Kind == Struct && !outside[d] {
				outside[d] = true
				mark(d.Fields)
			}
		}
	}
	for _, f := range t.Funcs {
		mark(f.Params)
	}

	var hide func(typ *Type, path string) *Type
	hideMembers := func(d *Decl) {
		for i, f := range d.Fields {
			d.Fields[i] = &Var{Name: f.Name, Offset: f.Offset, Type: hide(f.Type, d.Name+"."+f.Name)}
		}
	}
	hide = func(typ *Type, path string) *Type {
		switch {
		case !t.HasPointers(typ):
			return typ
		case typ.IsPointer():
			return &Type{Name: "uintptr"}
		case typ.Len > 0:
			return &Type{Len: typ.Len, Elem: hide(typ.Elem, path)}
		}
		d := t.Resolve(typ)
		if outside[d] {
			d = &Decl{Kind: Struct, Name: path, Size: d.Size, Align: d.Align, Fields: append([]*Var(nil), d.Fields...)}
			t.Types = append(t.Types, d)
		}
		hideMembers(d)
		return &Type{Name: d.Name}
	}
	for _, d := range t.Types {
		if d.Kind == Union {
			hideMembers(d)
		}
	}
}

// HasPointers reports whether a Go value of type typ holds Go pointers.
func (t *Table) HasPointers(typ *Type) bool {
	if typ.Elem != nil {
		return typ.IsPointer() || t.HasPointers(typ.Elem)
	}
	if d := t.Resolve(typ); d != nil && d.Kind == Struct {
		for _, f := range d.Fields {
			if t.HasPointers(f.Type) {
				return true
			}
		}
	}
	return false
}
