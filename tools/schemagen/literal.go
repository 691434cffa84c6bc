package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"strconv"
	"strings"

	"k8s.io/kube-openapi/pkg/util"
)

type object = map[string]any

// schemaSource is the Go file in which a release keeps its schemas: a function for each, which returns one literal.
// Evaluating those literals takes a second, where compiling the file takes minutes for each release.
type schemaSource struct {
	imports   map[string]string
	functions map[string]*ast.FuncDecl // By the name of the definition.
	err       error
}

// computed holds the values of the few expressions that aren't literals, without their package.
var computed = object{
	"AzureSharedBlobDisk": "Shared", "AzureDataDiskCachingReadWrite": "ReadWrite",
	"Quantity{}.OpenAPIV3OneOfTypes()":    []object{{"type": "string"}, {"type": "number"}},
	"IntOrString{}.OpenAPIV3OneOfTypes()": []object{{"type": "integer"}, {"type": "string"}},
	"Quantity{}.OpenAPISchemaType()":      "string", "Quantity{}.OpenAPISchemaFormat()": "",
	"IntOrString{}.OpenAPISchemaType()": "string", "IntOrString{}.OpenAPISchemaFormat()": "int-or-string",
	"Time{}.OpenAPISchemaType()": "string", "Time{}.OpenAPISchemaFormat()": "date-time",
	"MicroTime{}.OpenAPISchemaType()": "string", "MicroTime{}.OpenAPISchemaFormat()": "date-time",
	"Duration{}.OpenAPISchemaType()": "string", "Duration{}.OpenAPISchemaFormat()": "",
}

func parseSchemas(source string) (*schemaSource, error) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	s := &schemaSource{imports: map[string]string{}, functions: map[string]*ast.FuncDecl{}}
	for _, each := range file.Imports {
		importPath := strings.Trim(each.Path.Value, `"`)
		if s.imports[path.Base(importPath)] == "" {
			s.imports[path.Base(importPath)] = importPath
		}
	}
	for _, each := range file.Imports {
		if each.Name != nil {
			s.imports[each.Name.Name] = strings.Trim(each.Path.Value, `"`)
		}
	}
	declared := map[string]*ast.FuncDecl{}
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			declared[function.Name.Name] = function
		}
	}
	for _, element := range result(declared["GetOpenAPIDefinitions"]).(*ast.CompositeLit).Elts {
		entry := element.(*ast.KeyValueExpr)
		s.functions[s.modelName(entry.Key)] = declared[entry.Value.(*ast.CallExpr).Fun.(*ast.Ident).Name]
	}
	return s, nil
}

func result(function *ast.FuncDecl) ast.Expr {
	return function.Body.List[0].(*ast.ReturnStmt).Results[0]
}

// modelName reads "k8s.io/api/core/v1.Pod", or corev1.Pod{}.OpenAPIModelName().
func (s *schemaSource) modelName(e ast.Expr) string {
	if literal, ok := e.(*ast.BasicLit); ok {
		return util.ToRESTFriendlyName(strings.Trim(literal.Value, `"`))
	}
	goType, _, _ := strings.Cut(types.ExprString(e), "{")
	alias, name, _ := strings.Cut(goType, ".")
	return util.ToRESTFriendlyName(s.imports[alias] + "." + name)
}

func (s *schemaSource) evaluate(name string) (object, error) {
	schema, _ := s.value(result(s.functions[name])).(object)
	return schema, s.err
}

func (s *schemaSource) value(e ast.Expr) any {
	switch e := e.(type) {
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return s.value(e.X)
		}
	case *ast.CompositeLit:
		return s.composite(e)
	case *ast.BasicLit:
		if text, err := strconv.Unquote(e.Value); err == nil {
			return text
		}
		if number, err := strconv.ParseFloat(e.Value, 64); err == nil {
			return number
		}
	case *ast.Ident:
		if truth, err := strconv.ParseBool(e.Name); err == nil {
			return truth
		}
	case *ast.CallExpr:
		switch types.ExprString(e.Fun) {
		case "ref":
			return "#/definitions/" + s.modelName(e.Args[0])
		case "common.GenerateOpenAPIV3OneOfSchema":
			return s.value(e.Args[0])
		case "common.EmbedOpenAPIDefinitionIntoV2Extension":
			schema, older := s.value(e.Args[0]).(object), s.value(e.Args[1]).(object)
			if older["format"] == "" {
				delete(older, "format")
			}
			schema["x-kubernetes-v2-schema"] = older
			return schema
		}
	}
	_, text, _ := strings.Cut(types.ExprString(e), ".")
	value, known := computed[text]
	if !known && !strings.HasPrefix(text, "JSON") { // The types that hold any JSON have neither type nor format.
		s.err = fmt.Errorf("can't evaluate %s: add it to the table in literal.go", types.ExprString(e))
	}
	return value
}

func (s *schemaSource) composite(literal *ast.CompositeLit) any {
	if _, isList := literal.Type.(*ast.ArrayType); isList {
		list := []any{}
		for _, element := range literal.Elts {
			list = append(list, s.value(element))
		}
		return list
	}
	members := object{}
	for _, element := range literal.Elts {
		entry := element.(*ast.KeyValueExpr)
		field, isField := entry.Key.(*ast.Ident)
		if !isField {
			members[s.value(entry.Key).(string)] = s.value(entry.Value)
			continue
		}
		switch name := field.Name; name {
		case "Dependencies", "Allows":
		case "Schema", "SchemaProps", "VendorExtensible", "Extensions": // JSON has no such wrappers.
			for key, value := range s.value(entry.Value).(object) {
				members[key] = value
			}
		case "Ref":
			members["$ref"] = s.value(entry.Value)
		default:
			members[strings.ToLower(name[:1])+name[1:]] = s.value(entry.Value)
		}
	}
	return members
}
