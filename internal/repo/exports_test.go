package repo_test

import (
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/keyshift-dev/keyshift/internal/repo"
)

// A public package exports a name only if the manual quotes it, a program in another
// folder or an Example uses it, or one of those names leads to it through a signature or
// a field. No such signature or field may lead to a type that users cannot import.
func TestPublicPackagesExportOnlyWhatIsNeeded(t *testing.T) {
	packages, err := repo.PublicPackages(t.Context(), "../..")
	if err != nil {
		t.Fatal(err)
	}
	quoted := repo.QuotedNames(strings.Join(slices.Collect(maps.Values(files(t, ".md"))), "\n"))
	used := usedNames(t)
	api := api{t: t, needed: map[types.Object]bool{}}
	var exported []types.Object
	for _, p := range packages {
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				exported = append(exported, object)
				if quoted[name] || used[p.Name()+"."+name] {
					api.need(object, object)
				}
			}
		}
	}
	for _, object := range exported {
		// The constants of a needed type are its values.
		named, ok := object.Type().(*types.Named)
		if _, constant := object.(*types.Const); !api.needed[object] && (!constant || !ok || !api.needed[named.Obj()]) {
			t.Errorf("nothing needs %s.%s: unexport it, or document it", object.Pkg().Name(), object.Name())
		}
	}
}

// usedNames returns each name, such as store.Open, that a program or an Example uses.
func usedNames(t *testing.T) map[string]bool {
	t.Helper()
	used, qualified := map[string]bool{}, regexp.MustCompile(`\b[a-z]+\.[A-Z]\w*`)
	for name, source := range files(t, ".go") {
		if !strings.HasSuffix(name, "_test.go") || strings.HasPrefix(path.Base(name), "example") || under(name, "examples") {
			for _, match := range qualified.FindAllString(strings.ReplaceAll(source, "ap.", "accesspatterns."), -1) {
				used[match] = true
			}
		}
	}
	return used
}

// forKeyshiftOnly are the exceptions. They carry a Go struct's encoding from the
// declarations to the codec, and their doc comments say that they are not for users.
var forKeyshiftOnly = []string{"design.StructField", "design.FieldsOf"}

type api struct {
	t      *testing.T
	needed map[types.Object]bool
}

// need notes a name, and all that it leads to. From is the public name that led to it.
func (a api) need(object, from types.Object) {
	if object.Pkg() == nil || !strings.HasPrefix(object.Pkg().Path(), repo.Module) || a.needed[object] {
		return
	}
	if strings.Contains(object.Pkg().Path(), "/internal/") {
		if name := from.Pkg().Name() + "." + from.Name(); !slices.Contains(forKeyshiftOnly, name) {
			a.t.Errorf("%s names the internal type %s", name, object.Type())
		}
		return
	}
	a.needed[object] = true
	if _, isType := object.(*types.TypeName); !isType {
		a.follow(object.Type(), object)
	} else if alias, ok := object.Type().(*types.Alias); ok && strings.Contains(alias.Rhs().String(), "/internal/") {
		return // The alias is the public name of an internal type.
	} else if _, isOption := object.Type().Underlying().(*types.Signature); !isOption {
		a.follow(object.Type().Underlying(), object)
	}
	for _, member := range repo.Members(object) {
		a.follow(member.Type(), object)
	}
}

func (a api) follow(t types.Type, from types.Object) {
	switch t := t.(type) {
	case interface{ Obj() *types.TypeName }:
		if parameter, ok := t.(*types.TypeParam); ok {
			a.follow(parameter.Constraint(), from)
		} else {
			a.need(t.Obj(), from)
		}
		if generic, ok := t.(interface{ TypeArgs() *types.TypeList }); ok {
			for argument := range generic.TypeArgs().Types() {
				a.follow(argument, from)
			}
		}
	case *types.Signature:
		for _, v := range slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables()) {
			a.follow(v.Type(), from)
		}
	case *types.Map:
		a.follow(t.Key(), from)
		a.follow(t.Elem(), from)
	case interface{ Elem() types.Type }:
		a.follow(t.Elem(), from)
	}
}
