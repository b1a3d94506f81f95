package target

import (
	"fmt"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// LoadFile reads a target file. An error in its content is a *yamlfile.Error, which never quotes a header, URL or body.
func LoadFile(path string) (*Target, error) { return new(loader).loadFile(path) }

// LoadFileForHandler is like LoadFile, for a service that is an http.Handler in this process.
// It ignores url, run, start, kill and stop, and the service section is optional.
func LoadFileForHandler(path string) (*Target, error) {
	return (&loader{isForHandler: true}).loadFile(path)
}

func (l *loader) loadFile(path string) (*Target, error) {
	absolutePath, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("read the target file: %w", err)
	}
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the target file: %w", err)
	}
	t, err := l.parseTarget(path, filepath.Dir(absolutePath), data)
	if err != nil {
		return nil, err
	}
	t.Source = absolutePath
	return t, nil
}

// ParseContent loads a target from data. source identifies the target in errors, and dir is its working directory.
func ParseContent(source, dir string, data []byte) (*Target, error) {
	return new(loader).parseTarget(source, dir, data)
}

func (l *loader) parseTarget(source, dir string, data []byte) (*Target, error) {
	l.Source, l.Choices, l.target = source, choicesByTag, &Target{Source: source, WorkingDirectory: dir, Content: data}
	file := l.readSpec(data)
	if file != nil {
		l.buildTarget(file)
	}
	if err := l.Err(); err != nil {
		return nil, err
	}
	t := l.target
	t.redactor = credentials.NewRedactor(data, t.ResolvedValues, t.ListInheritedVariables())
	for _, operation := range t.Operations {
		operation.RegisterChangedValues(t.redactor)
	}
	return t, nil
}

func (l *loader) readSpec(data []byte) *fileSpec {
	document := l.ParseDocument(data)
	if l.Err() != nil {
		return nil
	}
	root := document.Root
	if yamlfile.IsNull(root) {
		l.RecordErrorf(nil, "the file is empty; `paytwice init` writes a starter file")
	}
	if key, _ := yamlfile.FindPair(root, "service"); l.isForHandler && root.Kind == yaml.MappingNode && key == nil {
		root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "service"}, &yaml.Node{Kind: yaml.MappingNode})
	}
	var file fileSpec
	if l.DecodeNode(root, &file); l.Err() != nil {
		return nil
	}
	return &file
}

// loader converts the decoded file to a Target. After an error it continues with zero values.
type loader struct {
	yamlfile.Loader
	target       *Target
	isForHandler bool
	// fixedPorts holds the fixed ports of links.
	fixedPorts       []int
	operationsByName map[string]*Operation
	// defaultExpectation is the file's top-level `expect`.
	defaultExpectation Expectation
}

// recordFieldError records an error at field's position, prefixed with its key path.
func (l *loader) recordFieldError(field interface{ getPosition() sourcePosition }, format string, args ...any) {
	position := field.getPosition()
	l.RecordErrorf(position.node, "%.200s: "+format, append([]any{position.path}, args...)...)
}

// findKeyPosition returns the position of a top-level key.
func (f *fileSpec) findKeyPosition(name string) sourcePosition {
	key, _ := yamlfile.FindPair(f.node, name)
	return sourcePosition{key, name}
}

// buildTarget loads each section of file after the sections that define its placeholders and defaults.
func (l *loader) buildTarget(file *fileSpec) {
	t := l.target
	if amount := file.Amount; amount != nil {
		t.Amount = l.loadUnits(amount.unitsSpec)
		t.Amount.MinAmount = int64(l.loadInteger(amount.MinAmount, 0, 0, 1e9))
		// The orders that run concurrently need distinct amounts.
		t.Amount.MaxAmount = int64(l.loadInteger(amount.MaxAmount, 0, int(max(t.Amount.GetLowestOrderAmount(), 500))+500, 1e15))
	}
	l.loadProviders(file)
	l.loadLinks(file.Links, file.Mocks)
	userinfo := l.loadService(file.Service, file.sendsOnlyMessages())
	l.checkLinkPorts(file.Links)
	l.loadContract(file)

	var postSetupScope, orderScope scope
	t.SetupCalls, postSetupScope = l.loadCalls(file.Setup, setupScope)
	l.loadCallers(file, userinfo, callerScope.withNames(listSavedNames(t.SetupCalls)...))
	t.OrderCalls, orderScope = l.loadCalls(file.Order, postSetupScope.withNames("amount", "ref"))
	l.loadBalances(file.Balances, postSetupScope, orderScope)
	t.Lookup = l.loadLookup(file.Lookup, orderScope.withNames("id", "key", "next"))
	l.defaultExpectation = l.loadExpectation(file.Expectation, Expectation{})
	operationScope := orderScope.withNames("id", "key")
	operationScope.allowsLinkURL = false
	if t.Lookup != nil {
		operationScope = operationScope.withNames(listSavedNames([]SetupCall{{SavedValues: t.Lookup.SavedValues}})...)
	}
	l.loadOperations(file.Operations, operationScope)
	l.loadSideEffects(file.SideEffects, orderScope)
	l.loadInvariants(file.Invariants, postSetupScope)
	l.loadAcceptList(file.AcceptedViolations)
	t.PlanCount = l.loadInteger(file.PlanCount, 0, 0, 1e7)
}

func (l *loader) loadUnits(units unitsSpec) money.AmountFormat {
	return money.AmountFormat{DecimalDigits: l.loadInteger(units.DecimalDigits, 0, 0, 8), IsQuoted: l.loadBool(units.IsQuoted, false)}
}

func (l *loader) checkOperationExists(name textField) {
	if l.operationsByName[name.String()] != nil || l.Err() != nil {
		return
	}
	var names []string
	for _, operation := range l.target.Operations {
		names = append(names, operation.Name)
	}
	l.recordFieldError(name, "unknown operation %.70q; %s", name.String(), yamlfile.SuggestName(name.String(), names, "%q"))
}
