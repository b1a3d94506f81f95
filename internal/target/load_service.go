package target

import (
	"cmp"
	"crypto/x509"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

const maxInstanceCount = 16

// loadService sets the target's Service from spec, and returns the userinfo that it removed from the URL.
func (l *loader) loadService(spec *serviceSpec, isPortOptional bool) (userinfo *url.Userinfo) {
	service := &l.target.Service
	if l.isForHandler {
		spec.RunCommands, spec.URL, spec.StartCommand, spec.KillCommand, spec.StopCommand = nil, textField{}, textField{}, textField{}, textField{}
	}
	stackScope := l.buildStackScope()
	for _, namedEntry := range spec.Env {
		if name := namedEntry.Name.String(); name == "" || strings.ContainsAny(name, "= \x00") {
			l.recordFieldError(namedEntry.Name, "expected a variable name that is not empty and has no = or space; write `NAME: value`")
		}
		service.Env = append(service.Env, template.NamedText{Name: namedEntry.Name.String(), Value: l.loadText(namedEntry.Value, stackScope)})
	}
	service.URL, userinfo = l.loadServiceURL(spec.URL, stackScope)

	stackScope.isShell = true
	for _, namedEntry := range spec.RunCommands {
		command := Command{Name: "service", Line: l.loadText(namedEntry.Value, stackScope)}
		if namedEntry.Name.isSet() {
			command.Name = l.loadName(namedEntry.Name)
		}
		if strings.TrimSpace(command.Line.String()) == "" {
			l.recordFieldError(namedEntry.Value, "expected a command, got an empty string")
		}
		service.RunCommands = append(service.RunCommands, command)
	}
	service.MigrateCommand, service.NudgeCommand = l.loadText(spec.MigrateCommand, stackScope), l.loadText(spec.NudgeCommand, stackScope)
	service.StartCommand, service.KillCommand, service.StopCommand = l.loadText(spec.StartCommand, stackScope), l.loadText(spec.KillCommand, stackScope), l.loadText(spec.StopCommand, stackScope)
	if spec.ReadinessRequest != nil {
		if line := spec.ReadinessRequest.Request; strings.HasPrefix(line.String(), "/") {
			nodeWithMethod := *line.node
			nodeWithMethod.Value = "GET " + nodeWithMethod.Value
			spec.ReadinessRequest.Request.node = &nodeWithMethod
		}
		service.ReadinessRequest = new(l.loadRequest(spec.ReadinessRequest.requestSpec, callerScope))
	}
	service.InstanceCount = l.loadInteger(spec.InstanceCount, 1, 1, maxInstanceCount)
	service.SettleTimeout = l.loadDuration(spec.SettleTimeout, 0)
	l.loadFakeClock(spec.HasFakeClock)
	service.MaxTimeout = l.loadDuration(spec.MaxTimeout, 0)
	service.IsDurable = l.loadBool(spec.IsDurable, true)
	service.PostgresPrivileges = cmp.Or(localdb.Privileges(spec.PostgresRole.getChoice()), localdb.Application)
	service.CA = l.loadCertificatePath(spec.CA)
	service.Rate, service.Concurrency = l.loadRate(spec.Rate), l.loadInteger(spec.Concurrency, 0, 0, 1e5)
	service.IsConsumerOnly = isPortOptional && len(service.RunCommands) > 0 && service.URL.IsZero() && !l.target.HasPlaceholder("port")
	if !l.isForHandler {
		l.checkService(spec)
	}
	return userinfo
}

func (l *loader) checkService(spec *serviceSpec) {
	service := l.target.Service
	hasRun, hasStart, hasFixedURL := len(service.RunCommands) > 0, !service.StartCommand.IsZero(), !service.URL.IsZero() && len(service.URL.ListPlaceholders()) == 0
	isManaged := hasRun || hasStart
	switch {
	case hasRun && hasStart:
		l.recordFieldError(spec.StartCommand, "expected either `run` (a child process) or `start` (a command that exits), not both")
	case hasStart && service.URL.IsZero():
		l.recordFieldError(spec.StartCommand, "requires `url`, the address that the service listens on")
	case !hasRun && service.URL.IsZero():
		l.recordFieldError(spec, "expected `run` (a command that starts the service) or `url` (the address of a running service)")
	case !service.KillCommand.IsZero() && !hasStart:
		l.recordFieldError(spec.KillCommand, "requires `start` to restart the service; a process from `run` is killed without `kill`")
	case service.InstanceCount > 1 && !hasRun:
		l.recordFieldError(spec.InstanceCount, "more than one instance requires `run`")
	case service.InstanceCount > 1 && hasFixedURL:
		l.recordFieldError(spec.InstanceCount, "%d instances cannot share the fixed port in `url`; use ${port} there", service.InstanceCount)
	case !isManaged && !hasFixedURL:
		l.recordFieldError(spec.URL, "cannot pass ${%s} to a service that is already running; use its literal address", service.URL.ListPlaceholders()[0])
	case hasRun && service.URL.IsZero() && !service.IsConsumerOnly && !l.target.HasPlaceholder("port"):
		l.recordFieldError(spec.RunCommands[0].Value, "${port} is not passed to the service; add `env: {PORT: \"${port}\"}`, or `url` if the port is fixed")
	case !isManaged && service.MigrateCommand.IsZero() && service.NudgeCommand.IsZero() && service.StopCommand.IsZero():
		for i, variable := range service.Env {
			if names := variable.Value.ListPlaceholders(); len(names) > 0 {
				l.recordFieldError(spec.Env[i].Value, "cannot pass ${%s} to a service that is already running; add `run` or `start`, or remove this variable", names[0])
			}
		}
	}
}

// loadServiceURL removes a trailing slash, and separates the userinfo so that the URL can be printed.
func (l *loader) loadServiceURL(field textField, fieldScope scope) (template.Text, *url.Userinfo) {
	if !field.isSet() {
		return template.Text{}, nil
	}
	parts := l.loadText(field, fieldScope).Parts
	for i := range parts {
		parts[i].Env = "" // a variable may contain any part of the URL, so its value is parsed as a literal
	}
	scheme, remainder, _ := strings.Cut(strings.TrimSpace(template.JoinParts(parts).String()), "://")
	var userinfo *url.Userinfo
	authority, _, _ := strings.Cut(remainder, "/")
	if atIndex := strings.LastIndex(authority, "@"); atIndex >= 0 {
		parsedURL, err := url.Parse("//" + remainder[:atIndex] + "@host")
		if err != nil || parsedURL.User == nil {
			l.recordFieldError(field, "expected a percent-encoded user and password; alternatively, set `basic: user:password`")
			return template.Text{}, nil
		}
		userinfo, remainder = parsedURL.User, remainder[atIndex+1:]
	}
	text, _ := template.ParseText(strings.ToLower(scheme) + "://" + strings.TrimRight(remainder, "/"))
	switch parsedURL, err := url.Parse(RenderSample(text)); {
	case !isHTTPURL(text.String()):
		l.recordFieldError(field, "expected a URL that starts with http:// or https://")
	case err != nil || parsedURL.Hostname() == "" || parsedURL.Port() != "" && !isPort(parsedURL.Port()):
		l.recordFieldError(field, "expected a URL such as http://127.0.0.1:8080")
	case strings.ContainsAny(remainder, "?#"):
		l.recordFieldError(field, "expected a URL without a query or fragment; put the query in each `request`")
	}
	return text, userinfo
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

func (l *loader) loadCertificatePath(field textField) string {
	path := l.loadPlainText(field)
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.target.WorkingDirectory, path)
	}
	if pem, err := yamlfile.ReadFile(path); err != nil {
		l.recordFieldError(field, "%v", err)
	} else if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		l.recordFieldError(field, "%s contains no PEM certificate", path)
	}
	return path
}
