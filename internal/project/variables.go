package project

import (
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/infer"
)

// variableRule assigns value to the variables whose whole name matches pattern.
type variableRule struct{ pattern, value string }

var storeRules = []variableRule{
	{`(POSTGRES(QL)?|PG)_(UR[LI]|DSN)`, "${postgres.url}"},
	{`MYSQL_UR[LI]`, "${mysql.url}"},
	{`MONGO(DB)?_UR[LI]`, "${mongodb.url}"},
	{`REDIS_UR[LI]`, "${redis.url}"},
	{`REDIS_HOST`, "${redis.host}"},
	{`REDIS_PORT`, "${redis.port}"},
	{`(AMQP|RABBITMQ)_UR[LI]`, "${amqp.url}"},
}

// listDatabaseRules returns the rules for the variables whose name doesn't identify the database, which the source's driver then does.
func (s Service) listDatabaseRules() []variableRule {
	counts := s.source.wordCounts
	var store string
	switch postgresCount, mysqlCount := counts["postgres"]+counts["psycopg"]+counts["pgx"]+counts[`"pg"`]+counts["'pg'"], counts["mysql"]+counts["mariadb"]; {
	case postgresCount > 0 && postgresCount >= mysqlCount:
		store = "postgres"
	case mysqlCount > 0:
		store = "mysql"
	case counts["mongo"] > 0:
		return []variableRule{{`(DATABASE|DB)_UR[LI]`, "${mongodb.url}"}}
	default:
		return nil
	}
	var rules []variableRule
	for suffix, part := range map[string]string{`UR[LI]`: "url", `HOST`: "host", `PORT`: "port", `USER(NAME)?`: "user", `PASS(WORD)?`: "password", `(NAME|DATABASE|DB)`: "database"} {
		rules = append(rules, variableRule{`(DATABASE|DB|` + strings.ToUpper(store) + `)_` + suffix, "${" + store + "." + part + "}"})
	}
	return rules
}

func listAddressRules(vendor *infer.Vendor) []variableRule {
	prefix := strings.ToUpper(vendor.Preset) + `_(API_)?`
	return []variableRule{{prefix + `HOST`, "${provider.host}"}, {prefix + `PORT`, "${provider.port}"}, {prefix + `(BASE|URL|BASE_URL)`, "${provider.url}"}}
}

// listCredentialRules replaces the developer's own keys, which the service might otherwise read from its .env file.
func listCredentialRules(vendor *infer.Vendor) []variableRule {
	prefix := strings.ToUpper(vendor.Preset) + `_`
	return []variableRule{
		{prefix + `((WEBHOOK|ENDPOINT|SIGNING)_(\w+_)?(SECRET|KEY)|HMAC(_KEY)?|WEBHOOK_ID)`, "${provider.secret}"},
		{prefix + `(CLIENT_ID|MERCHANT_ACCOUNT)`, "shop"},
		{prefix + `((TEST|API|SECRET|PRIVATE|CLIENT)_)*(KEY|SECRET)`, vendor.TestKeyPrefix + "${secret." + vendor.Preset + "}"},
	}
}

func (s Service) applyRules(rules []variableRule) (variables []NamedValue) {
	for _, rule := range rules {
		pattern := regexp.MustCompile(`^(?:` + rule.pattern + `)$`)
		for _, name := range s.source.variableNames {
			if pattern.MatchString(name) {
				variables = append(variables, NamedValue{name, rule.value})
			}
		}
	}
	slices.SortFunc(variables, func(a, b NamedValue) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(variables)
}

func (s Service) listStoreVariables() []NamedValue {
	return s.applyRules(append(s.listDatabaseRules(), storeRules...))
}

func (s Service) hasDatabaseVariable() bool {
	return slices.ContainsFunc(s.listStoreVariables(), func(v NamedValue) bool {
		return !strings.HasPrefix(v.Value, "${redis") && !strings.HasPrefix(v.Value, "${amqp")
	})
}

// HasVendorAddress reports whether the service reads the vendor's address from a variable.
func (s Service) HasVendorAddress(vendor *infer.Vendor) bool {
	return len(s.applyRules(listAddressRules(vendor))) > 0
}

// ListVariables returns the `service.env` that connects the service to paytwice's stores, and to the mock of vendor unless that is nil.
func (s Service) ListVariables(vendor *infer.Vendor) []NamedValue {
	variables := append([]NamedValue{{"PORT", "${port}"}}, s.listStoreVariables()...)
	if vendor != nil {
		variables = append(variables, s.applyRules(append(listAddressRules(vendor), listCredentialRules(vendor)...))...)
	}
	return variables
}
