// What go/types says about the packages that `go list -json` describes on standard input:
// the package-level names that another file uses.
package main

import (
	"encoding/json"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
)

type listed struct {
	Dir, ImportPath string
	GoFiles         []string
}

type name struct {
	Path     string   `json:"path"`
	Name     string   `json:"name"`
	Mentions []int    `json:"mentions"` // where each one in its own file ends
	Spans    [][2]int `json:"spans"`    // its declaration, if that declares nothing else
}

type loader struct {
	set     *token.FileSet
	info    *types.Info
	listed  map[string]listed
	checked map[string]*types.Package
	spans   map[token.Pos]ast.Node
}

func (l *loader) Import(path string) (*types.Package, error) {
	if found, ok := l.checked[path]; ok {
		return found, nil
	}
	each, ok := l.listed[path]
	if !ok {
		return nil, errors.New("outside the project")
	}
	var files []*ast.File
	for _, base := range each.GoFiles {
		file, err := parser.ParseFile(l.set, filepath.Join(each.Dir, base), nil, 0)
		if err != nil {
			panic(err)
		}
		files = append(files, file)
		l.note(file)
	}
	config := types.Config{Importer: l, Error: func(error) {}}
	l.checked[path], _ = config.Check(path, l.set, files, l.info)
	return l.checked[path], nil
}

func (l *loader) note(file *ast.File) {
	for _, declaration := range file.Decls {
		switch outer := declaration.(type) {
		case *ast.FuncDecl:
			l.spans[outer.Name.Pos()] = outer
		case *ast.GenDecl:
			for _, spec := range outer.Specs {
				var whole ast.Node = outer
				if outer.Lparen.IsValid() {
					whole = spec
				}
				if value, ok := spec.(*ast.ValueSpec); !ok || len(value.Names) == 1 {
					l.spans[spec.Pos()] = whole
				}
			}
		}
	}
}

func main() {
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	l := &loader{token.NewFileSet(), info, map[string]listed{}, map[string]*types.Package{}, map[token.Pos]ast.Node{}}
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var each listed
		if err := input.Decode(&each); err != nil {
			panic(err)
		}
		l.listed[each.ImportPath] = each
	}
	for path := range l.listed {
		l.Import(path)
	}
	offset := func(at token.Pos) int { return l.set.PositionFor(at, false).Offset }
	mentions, shared := map[types.Object][]int{}, map[types.Object]bool{}
	for use, object := range info.Uses {
		if object.Pkg() == nil || object.Parent() != object.Pkg().Scope() || !object.Pos().IsValid() {
			continue
		}
		if l.set.File(use.Pos()) == l.set.File(object.Pos()) {
			mentions[object] = append(mentions[object], offset(use.End()))
		} else {
			shared[object] = true
		}
	}
	names := []name{}
	for object := range shared {
		at := object.Pos()
		each := name{l.set.File(at).Name(), object.Name(), append(mentions[object], offset(at)+len(object.Name())), [][2]int{}}
		if node, ok := l.spans[at]; ok {
			each.Spans = append(each.Spans, [2]int{offset(node.Pos()), offset(node.End())})
		}
		names = append(names, each)
	}
	json.NewEncoder(os.Stdout).Encode(names)
}
