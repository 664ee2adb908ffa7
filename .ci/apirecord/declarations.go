package main

import (
	"bytes"
	"errors"
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// printer writes one package. Of what is not exported it keeps only what callers
// can notice, so that a change of the implementation leaves the record alone.
type printer struct {
	pkg     *types.Package
	body    bytes.Buffer
	imports map[string]bool
	hidden  []string // Unexported types that the declarations mention.
	errs    []error
}

func declarations(pkg *types.Package) ([]byte, error) {
	p := &printer{pkg: pkg, imports: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if obj := pkg.Scope().Lookup(name); obj.Exported() {
			p.object(obj)
		}
	}
	for _, name := range p.hidden {
		p.printf("type %s struct{ _ func() }\n", name)
	}
	source := "package " + pkg.Name() + "\n\n"
	for _, path := range slices.Sorted(maps.Keys(p.imports)) {
		if hasElement(path, "internal") {
			p.errs = append(p.errs, fmt.Errorf("its API mentions %s, whose changes would go unchecked", path))
		}
		source += fmt.Sprintf("import %q\n", path)
	}
	formatted, err := format.Source(append([]byte(source), p.body.Bytes()...))
	return formatted, errors.Join(append(p.errs, err)...)
}

func (p *printer) printf(format string, args ...any) { fmt.Fprintf(&p.body, format, args...) }

// own marks the package's own names in a type's text, until text has seen them.
const own = "§"

var ownName = regexp.MustCompile(own + `\.[\pL\pN_]+`)

func (p *printer) text(t types.Type) string {
	text := types.TypeString(t, func(other *types.Package) string {
		if other == p.pkg {
			return own
		}
		p.imports[other.Path()] = true
		return other.Name()
	})
	return ownName.ReplaceAllStringFunc(text, func(marked string) string {
		name := strings.TrimPrefix(marked, own+".")
		if !p.pkg.Scope().Lookup(name).Exported() && !slices.Contains(p.hidden, name) {
			p.hidden = append(p.hidden, name)
		}
		return name
	})
}

// value is text for a type that callers get hold of. An unexported one is recorded
// as a bare name, which is enough only for what an option configures.
func (p *printer) value(t types.Type) string {
	text := p.text(t)
	if slices.Contains(p.hidden, strings.TrimLeft(text, "*[]")) {
		p.errs = append(p.errs, fmt.Errorf("callers can get hold of a %s, whose changes would go unchecked", text))
	}
	return text
}

func (p *printer) signature(fn *types.Func) string {
	for result := range fn.Signature().Results().Variables() {
		p.value(result.Type())
	}
	return fn.Name() + strings.TrimPrefix(p.text(fn.Type()), "func")
}

func (p *printer) object(obj types.Object) {
	switch obj := obj.(type) {
	case *types.Const:
		kind := p.text(obj.Type())
		if strings.HasPrefix(kind, "untyped ") {
			kind = ""
		}
		p.printf("const %s %s = %s\n", obj.Name(), kind, obj.Val().ExactString())
	case *types.Var:
		p.printf("var %s %s\n", obj.Name(), p.value(obj.Type()))
	case *types.Func:
		p.printf("func %s\n", p.signature(obj))
	case *types.TypeName:
		switch t := obj.Type().(type) {
		case *types.Alias:
			p.printf("type %s%s = %s\n", obj.Name(), p.typeParams(t.TypeParams()), p.value(t.Rhs()))
		case *types.Named:
			p.named(t)
		}
	}
}

func (p *printer) typeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var params []string
	for param := range list.TypeParams() {
		params = append(params, param.Obj().Name()+" "+p.text(param.Constraint()))
	}
	return "[" + strings.Join(params, ", ") + "]"
}

func (p *printer) named(t *types.Named) {
	p.printf("type %s%s ", t.Obj().Name(), p.typeParams(t.TypeParams()))
	switch under := t.Underlying().(type) {
	case *types.Struct:
		p.fields(t.Obj(), under)
	case *types.Interface:
		p.methodSet(under)
	default:
		p.printf("%s\n", p.text(under))
	}
	for _, m := range slices.SortedFunc(t.Methods(), func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }) {
		if m.Exported() {
			p.printf("func (%s) %s\n", p.text(m.Signature().Recv().Type()), p.signature(m))
		} else if p.seals(m) {
			p.printf("func (%s) %s()\n", p.text(m.Signature().Recv().Type()), m.Name())
		}
	}
}

// seals reports that an exported interface asks for this unexported method.
func (p *printer) seals(m *types.Func) bool {
	return slices.ContainsFunc(p.pkg.Scope().Names(), func(name string) bool {
		obj := p.pkg.Scope().Lookup(name)
		iface, ok := obj.Type().Underlying().(*types.Interface)
		return ok && obj.Exported() && slices.ContainsFunc(slices.Collect(iface.Methods()), func(want *types.Func) bool { return want.Id() == m.Id() })
	})
}

// fields has one blank field stand for the private ones, comparable if they are.
func (p *printer) fields(owner *types.TypeName, s *types.Struct) {
	private := ""
	p.printf("struct {\n")
	for i := range s.NumFields() {
		switch field := s.Field(i); {
		case field.Exported():
			if !field.Embedded() {
				p.printf("%s ", field.Name())
			}
			p.printf("%s", p.value(field.Type()))
			if tag := s.Tag(i); tag != "" {
				p.printf(" %#q", tag)
			}
			p.printf("\n")
		case field.Embedded() && promotes(field.Type()):
			p.errs = append(p.errs, fmt.Errorf("%s embeds %s, whose promoted names would go unchecked", owner.Name(), field.Name()))
		case !types.Comparable(field.Type()):
			private = "_ func()\n"
		case private == "":
			private = "_ int\n"
		}
	}
	p.printf("%s}\n", private)
}

// promotes reports that embedding a type would add exported fields or methods.
func promotes(t types.Type) bool {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	methods := slices.Concat(slices.Collect(types.NewMethodSet(t).Methods()), slices.Collect(types.NewMethodSet(types.NewPointer(t)).Methods()))
	if slices.ContainsFunc(methods, func(m *types.Selection) bool { return m.Obj().Exported() }) {
		return true
	}
	s, ok := t.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(s.Fields()), func(field *types.Var) bool { return field.Exported() || field.Embedded() })
}

func (p *printer) methodSet(iface *types.Interface) {
	p.printf("interface {\n")
	for embedded := range iface.EmbeddedTypes() {
		p.printf("%s\n", p.text(embedded))
	}
	for m := range iface.ExplicitMethods() {
		if m.Exported() {
			p.printf("%s\n", p.signature(m))
		} else {
			p.printf("%s()\n", m.Name())
		}
	}
	p.printf("}\n")
}
