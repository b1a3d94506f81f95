package target

import (
	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/yamlfile"
	"github.com/paytwice/paytwice/mocks"
	"github.com/paytwice/paytwice/properties"
)

// The types in this file define the target file's syntax. The decoder, its suggestions and the
// JSON Schema are derived from them. A scalar in place of a mapping sets the field that is tagged `short`.

// sourcePosition is the YAML node of a value and its key path, such as service.url. node is nil for an absent key.
type sourcePosition struct {
	node *yaml.Node
	path string
}

func (p sourcePosition) getPosition() sourcePosition           { return p }
func (p *sourcePosition) SetNode(node *yaml.Node, path string) { p.node, p.path = node, path }
func (p sourcePosition) isSet() bool                           { return p.node != nil }

// A scalar field stores its position, and is parsed when the Target is built.
type (
	textField     struct{ sourcePosition }
	pathField     struct{ sourcePosition }
	durationField struct{ sourcePosition }
	intField      struct{ sourcePosition }
	numberField   struct{ sourcePosition }
	boolField     struct{ sourcePosition }
	// treeField holds a body, and accepts any YAML node.
	treeField struct {
		sourcePosition
		yamlfile.Tree
	}
)

// entry is one pair of a mapping with user-defined keys. A slice of any other type decodes a list or a single item.
type entry[T any] = yamlfile.Entry[textField, T]

// oneOrNamed decodes a single T, which has no Name, or a mapping of names to T.
type oneOrNamed[T any] = yamlfile.OneOrNamed[textField, T]

type fileSpec struct {
	sourcePosition
	Service  *serviceSpec  `yaml:"service" required:"" help:"How to connect to, start and stop the service. A string is its url."`
	Key      *keySpec      `yaml:"key" help:"The location of the idempotency key: a header's name, a path, or none. Default: the header Idempotency-Key."`
	Contract *contractSpec `yaml:"contract" help:"The service's guarantees about keys, or a preset's name."`
	callerSpec
	Callers            []callerSpec             `yaml:"callers" help:"Additional merchants or users. Their settings override the file's headers, basic and auth."`
	Setup              []callSpec               `yaml:"setup" help:"Fault-free requests, sent once per stack and caller."`
	Order              []callSpec               `yaml:"order" help:"Fault-free requests, sent before each order."`
	Amount             *amountSpec              `yaml:"amount" help:"The service's amount format."`
	Expectation        *expectSpec              `yaml:"expect" help:"The default of each operation's expect."`
	Operations         []entry[operationSpec]   `yaml:"operations" required:"" help:"pay, authorize, capture, void, refund, payout, transfer. Any other name is a plain keyed write."`
	Lookup             *lookupSpec              `yaml:"lookup" help:"Reads the service's own records of one order."`
	Balances           []balanceSpec            `yaml:"balance" help:"Reads an account's balance, or those of several accounts."`
	SideEffects        []entry[sideEffectSpec]  `yaml:"side-effects" nosuggest:"" help:"What must happen once for each successful payment, such as a shipment, by name."`
	Provider           *providerSpec            `yaml:"provider" help:"The mock provider at ${provider.url}, or stripe."`
	Providers          []entry[providerSpec]    `yaml:"providers" nosuggest:"" help:"Several mock providers, each at ${provider.NAME.url}."`
	Registry           oneOrNamed[providerSpec] `yaml:"registry" nosuggest:"" help:"A registry's gateway at ${registry.url}, or several by name."`
	Links              []entry[linkSpec]        `yaml:"links" help:"Proxies to stores that paytwice did not start, each at ${link.NAME.host} and ${link.NAME.port}."`
	Mocks              *mocksSpec               `yaml:"mocks" help:"Where links listen, for a service in a container."`
	Invariants         []entry[invariantSpec]   `yaml:"invariants" nosuggest:"" help:"Conditions on the service's data that must hold after each plan, by name."`
	AcceptedViolations []acceptSpec             `yaml:"accept" help:"Known violations and coverage gaps that are reported but do not fail the check."`
	PlanCount          intField                 `yaml:"plans" help:"The number of random plans. --plans overrides it."`
}

type serviceSpec struct {
	sourcePosition
	URL              textField             `yaml:"url" synonyms:"baseurl" short:"" help:"Where the service listens. It may have a base path."`
	RunCommands      oneOrNamed[textField] `yaml:"run" synonyms:"command,cmd" help:"A /bin/sh line that serves on ${port}, or several by name, of which the first serves."`
	MigrateCommand   textField             `yaml:"migrate" help:"A command to run once per database, before the service starts."`
	PostgresRole     textField             `yaml:"postgres-role" choices:"privileges" help:"The service's privileges at ${postgres.url} after migrate. Default: application, to which row-level security applies."`
	StartCommand     textField             `yaml:"start" help:"A command that starts the service at url and exits."`
	KillCommand      textField             `yaml:"kill" help:"A command that kills the service that start started."`
	StopCommand      textField             `yaml:"stop" help:"A command to run when the check ends."`
	NudgeCommand     textField             `yaml:"nudge" help:"A command to run after healing, so that delayed jobs run now."`
	ReadinessRequest *readySpec            `yaml:"ready" synonyms:"health,healthcheck" help:"A request that returns 2xx once the service is ready. Default: an open port."`
	InstanceCount    intField              `yaml:"instances" synonyms:"replicas" help:"The number of concurrent instances of run. Default: 1."`
	SettleTimeout    durationField         `yaml:"settle" help:"The maximum time from the last fault until every state is final."`
	MaxTimeout       durationField         `yaml:"max-timeout" help:"How long a timeout fault waits for the service to time out. Default: 90s at a provider, 35s at a store."`
	HasFakeClock     boolField             `yaml:"fake-clock" help:"True lets paytwice advance the clock of the service, its stores and the mocks. It needs libfaketime."`
	IsDurable        boolField             `yaml:"durable" help:"False for a service that keeps its state in memory: it is never killed."`
	Env              []entry[textField]    `yaml:"env" help:"Variables added to the environment of every command."`
	CA               textField             `yaml:"ca" help:"A PEM file of certificates to trust."`
	Rate             numberField           `yaml:"rate" help:"The maximum number of requests per second."`
	Concurrency      intField              `yaml:"concurrency" help:"The maximum number of concurrent requests."`
}

type messageSpec struct {
	Headers []entry[[]textField] `yaml:"headers" help:"Headers by name. A list repeats the header."`
	JSON    treeField            `yaml:"json" synonyms:"body,data,payload" help:"A JSON body."`
	Form    treeField            `yaml:"form" help:"A form-encoded body. Nesting is sent as a[b]=c."`
}

type requestSpec struct {
	Request textField `yaml:"request" synonyms:"method,path,url,route" short:"" required:"" help:"A method and a path, such as POST /payments."`
	messageSpec
	Body      treeField `yaml:"body" help:"A JSON or form-encoded body as a string, sent byte for byte. Set its Content-Type in headers."`
	GraphQL   textField `yaml:"graphql" synonyms:"query,mutation" help:"A GraphQL document with one query or mutation."`
	Variables treeField `yaml:"variables" help:"The variables of graphql."`
}

type readySpec struct {
	sourcePosition
	requestSpec
}

type keySpec struct {
	sourcePosition
	Shorthand textField `yaml:"-" short:""`
	Header    textField `yaml:"header" help:"The header that contains the key."`
	Field     pathField `yaml:"field" help:"The body field that contains the key."`
	Format    textField `yaml:"format" help:"Builds a key from ${uuid}, ${hex}, ${hex.N} and ${digits.N}. Default: ${uuid}."`
}

type contractSpec struct {
	sourcePosition
	Preset           textField     `yaml:"preset" short:"" choices:"presets" help:"A vendor's contract to start from. It also sets the location of the key."`
	InFlight         []matcherSpec `yaml:"in-flight" synonyms:"conflict" help:"The response to a duplicate of a request that is still running."`
	Mismatch         []matcherSpec `yaml:"mismatch" help:"The response to a key that is reused with another payload."`
	Replayed         []matcherSpec `yaml:"replayed" help:"A response that is a replay, even if its status is a client error."`
	UniquenessScope  textField     `yaml:"once-per" choices:"scopes" help:"order guarantees that an order is paid once, even with different keys."`
	Replay           textField     `yaml:"replay" choices:"replays" help:"identical guarantees the same bytes on every replay."`
	SavesErrors      boolField     `yaml:"errors-saved" help:"Whether a client error is replayed under its key."`
	ComparesPayloads boolField     `yaml:"compares-payloads" help:"False if a key that is reused with another payload may return the first result. Default: true."`
	KeyRetention     durationField `yaml:"key-retention" help:"How long the service keeps a key. With fake-clock, clients retry until then."`
	MaxCallCount     intField      `yaml:"max-calls" help:"The maximum number of calls to one provider route for one client attempt."`
	IgnoredPaths     []pathField   `yaml:"ignores" help:"Request fields that may differ between retries."`
}

type matcherSpec struct {
	sourcePosition
	Status            []intField           `yaml:"status" short:"" help:"Any of these statuses."`
	Headers           []entry[textField]   `yaml:"headers" help:"Headers with these values. An empty value only requires presence."`
	Fields            []entry[[]textField] `yaml:"fields" synonyms:"body,json" help:"Body fields by path, each with a value or a list of accepted values. An empty value only requires presence."`
	Substring         textField            `yaml:"contains" help:"A substring of the body."`
	LocationSubstring textField            `yaml:"location" help:"A substring of the Location header."`
}

type callerSpec struct {
	Headers []entry[[]textField] `yaml:"headers" help:"Headers sent with each of the caller's requests. A list repeats the header."`
	Basic   textField            `yaml:"basic" help:"user:password for HTTP Basic authentication."`
	Auth    *authSpec            `yaml:"auth" help:"A request that fetches a bearer token."`
}

type authSpec struct {
	sourcePosition
	requestSpec
	Basic textField `yaml:"basic" help:"user:password for this request alone."`
	Token pathField `yaml:"token" help:"The token in the response. Default: $.access_token."`
}

type callSpec struct {
	sourcePosition
	requestSpec
	SavedValues []entry[pathField] `yaml:"save" help:"Values of the response that become placeholders. ref and amount override the generated values."`
}

type unitsSpec struct {
	DecimalDigits intField  `yaml:"decimal" help:"Digits after the point: 2 writes 20.00. Default: 0, minor units."`
	IsQuoted      boolField `yaml:"quoted" help:"True writes the amount as a string in JSON."`
}

type amountSpec struct {
	sourcePosition
	MinAmount intField `yaml:"min" help:"The minimum amount that the service accepts, in minor units."`
	MaxAmount intField `yaml:"max" help:"The maximum amount that the service accepts without a review, in minor units."`
	unitsSpec
}

type operationSpec struct {
	sourcePosition
	// Request hides that of requestSpec, which is required.
	Request textField `yaml:"request" synonyms:"method,path,url,route" short:"" help:"A method and a path, such as POST /payments."`
	Queue   textField `yaml:"publish-to" synonyms:"queue,publish" help:"A queue of ${amqp.url} that receives the operation as a message, instead of request."`
	requestSpec
	Kind           textField     `yaml:"as" synonyms:"kind,type" choices:"kinds" help:"The operation's kind. Default: its name."`
	ReturnRequest  *readySpec    `yaml:"return-request" help:"What the browser sends after the customer has paid. It can use ${checkout}, the id of the session or intent."`
	ParentName     textField     `yaml:"after" help:"The operation whose id replaces ${id}."`
	Key            *keySpec      `yaml:"key" help:"Its own location for the key, or none."`
	ID             pathField     `yaml:"id" help:"The id in the response. Default: $.id, or else inferred."`
	KeepsParentID  boolField     `yaml:"keeps-id" help:"True if later operations use the same ${id} as this one, whatever its response contains."`
	Success        []matcherSpec `yaml:"success" help:"The responses that acknowledge the request. Default: a 2xx without a GraphQL error."`
	Failure        []matcherSpec `yaml:"failure" help:"The responses that are final refusals, besides a 4xx."`
	Status         *statusSpec   `yaml:"status" help:"The state in the response. Default: as in lookup."`
	ExpectsRefusal boolField     `yaml:"refused" help:"True for a request that the service must reject."`
	BillingPeriod  durationField `yaml:"period" help:"With fake-clock: the time after which the operation charges again, such as 744h for a month."`
	PeriodCount    intField      `yaml:"periods" help:"The number of charges that one operation creates. Default: 1."`
	Expectation    *expectSpec   `yaml:"expect" synonyms:"fee,fees,conversion" help:"Its fees, conversions and record count. Default: the requested amount and currency, and one record."`
}

type expectSpec struct {
	Provider    []amountStepSpec `yaml:"provider" help:"The amount at the provider, as steps applied to the requested amount, or any."`
	Hold        []amountStepSpec `yaml:"hold" help:"The amount of a hold. Default: as provider."`
	Lookup      []amountStepSpec `yaml:"lookup" help:"The amount of the operation's record."`
	Balance     []amountStepSpec `yaml:"balance" help:"The absolute change of the balance. An item may also be credit, debit or unchanged."`
	RecordCount intField         `yaml:"records" help:"The number of records that the operation adds."`
}

type amountStepSpec struct {
	sourcePosition
	Keyword  textField   `yaml:"-" short:""`
	Constant intField    `yaml:"equals" help:"A constant amount in minor units, in place of the requested amount."`
	Rate     numberField `yaml:"rate" help:"A factor: an exchange rate, or the ratio of two units."`
	Percent  numberField `yaml:"percent" help:"A percentage to add after rate. A negative value deducts it."`
	Fixed    intField    `yaml:"fixed" help:"An amount in minor units to add after rate. A negative value deducts it."`
	MinFee   intField    `yaml:"min-fee" help:"The minimum absolute value of percent plus fixed, in minor units."`
	MaxFee   intField    `yaml:"max-fee" help:"The maximum absolute value of percent plus fixed, in minor units."`
	Rounding textField   `yaml:"rounding" choices:"roundings" help:"How the results of rate and percent are rounded. Default: half-up."`
	Currency textField   `yaml:"currency" help:"The currency at the provider. Default: the request's."`
}

type statusSpec struct {
	sourcePosition
	Path         pathField   `yaml:"path" short:"" help:"The status value. Default: $.status."`
	DoneValues   []textField `yaml:"done" help:"Values that mean: the money has moved."`
	FailedValues []textField `yaml:"failed" help:"Values that mean: no money moved, and none will."`
	ParkedValues []textField `yaml:"parked" help:"Values that mean: awaiting manual review."`
	HeldValues   []textField `yaml:"held" help:"Values that mean: authorized, waiting for a capture."`
	VoidedValues []textField `yaml:"voided" help:"Values that mean: the hold was released."`
}

type lookupSpec struct {
	sourcePosition
	querySpec
	SavedValues    []entry[pathField] `yaml:"save" help:"Values of a record that become placeholders. An operation that uses one waits until it exists."`
	ID             pathField          `yaml:"id" help:"A record's id. Default: $.id."`
	Status         *statusSpec        `yaml:"status" help:"A record's state. A value that isn't listed means pending."`
	Amount         pathField          `yaml:"amount" help:"A record's amount."`
	CapturedAmount pathField          `yaml:"captured" help:"The captured amount of a record."`
	RefundedAmount pathField          `yaml:"refunded" help:"The refunded amount of a record."`
	NextCursor     pathField          `yaml:"next" help:"The cursor that replaces ${next} for the following page."`
}

type providerSpec struct {
	sourcePosition
	Preset               textField           `yaml:"preset" short:"" choices:"mocks" help:"A built-in mock."`
	IsIntercepted        boolField           `yaml:"intercept" help:"True serves the preset at the vendor's own host names, so the service needs no other URL."`
	Port                 intField            `yaml:"port" help:"A fixed port for its link."`
	DeduplicationKey     *keySpec            `yaml:"deduplicates" help:"The header or path where it reads its key. If omitted, every call moves money."`
	KeyRetention         durationField       `yaml:"key-retention" help:"How long it keeps a key. Default: the preset's, or else no limit."`
	HoldLifetime         durationField       `yaml:"hold-lifetime" help:"The age at which it releases an open hold. Default: the preset's, or else no limit."`
	BlocksDuplicates     boolField           `yaml:"duplicates-wait" help:"True if a duplicate in flight waits for the first call, and never gets 409."`
	SavesErrors          boolField           `yaml:"errors-saved" help:"True if it saves a 500 under the call's key, and replays it."`
	HasConsistentQueries boolField           `yaml:"consistent-queries" help:"True if ask and statement never lag behind writes."`
	EnforcesRules        boolField           `yaml:"enforces" help:"False accepts calls that a real provider would reject."`
	Rate                 numberField         `yaml:"rate" help:"The limit in calls per second, above which it returns 429."`
	Amount               *unitsSpec          `yaml:"amount" help:"Its amount format. Default: the service's."`
	Effects              []entry[effectSpec] `yaml:"effects" help:"The routes that move money: charge, hold, capture, void, refund, reverse, post."`
	StatusQuery          *askSpec            `yaml:"ask" help:"A route that returns the status of an earlier call, by ${reference} or ${id}."`
	Statement            *statementSpec      `yaml:"statement" help:"A route that lists its effects."`
	Webhook              *webhookSpec        `yaml:"webhook" help:"The request that notifies the service about a pending effect, a late failure or a dispute."`
	IsSharedAccount      boolField           `yaml:"shared-account" help:"True if another site's events arrive too, with references that can equal yours."`
	Stubs                []stubSpec          `yaml:"stubs" help:"Other routes, with fixed responses."`
}

type routeSpec struct {
	Request textField `yaml:"request" synonyms:"method,path,url,route" short:"" required:"" help:"The method and path that the service calls."`
}

type effectSpec struct {
	sourcePosition
	routeSpec
	Kind      textField    `yaml:"as" synonyms:"kind,type" choices:"effects" help:"The effect's kind. Default: its name."`
	Amount    pathField    `yaml:"amount" help:"The amount in the call. Default: $.amount."`
	Currency  pathField    `yaml:"currency" help:"The currency in the call. Default: $.currency."`
	Reference pathField    `yaml:"reference" help:"The service's reference in the call. Default: $.reference."`
	Recipient pathField    `yaml:"recipient" help:"The destination account of a transfer or payout. Default: a field such as $.recipient or $.destination."`
	Parent    pathField    `yaml:"parent" help:"The id of the hold or charge that the call refers to."`
	Response  *replySpec   `yaml:"reply" synonyms:"response" help:"The response to a success. Default: 200 with id and status."`
	Decline   *declineSpec `yaml:"decline" help:"The response to a declined call. Default status: 402."`
	Pending   *pendingSpec `yaml:"pending" help:"The response to a call whose result comes later. Default status: 202."`
	Outcomes  []textField  `yaml:"outcomes" choices:"outcomes" help:"The outcomes that this provider has besides success, decline and pending."`
}

type replySpec struct {
	Status intField `yaml:"status" short:"" help:"The HTTP status."`
	messageSpec
}

type declineSpec struct {
	replySpec
	Condition []matcherSpec `yaml:"when" help:"The calls that always get this response."`
}

type pendingSpec struct {
	declineSpec
	Duration         durationField `yaml:"after" help:"How long the effect stays pending. Default: 20ms."`
	FailureCondition []matcherSpec `yaml:"fails-when" help:"The pending calls whose final state is failed."`
}

type askSpec struct {
	sourcePosition
	routeSpec
	Response         *replySpec `yaml:"reply" synonyms:"response" help:"The response if the call exists."`
	NotFoundResponse *replySpec `yaml:"missing" help:"The response if the call does not exist. Default: 404."`
}

type statementSpec struct {
	sourcePosition
	routeSpec
	Item treeField `yaml:"item" help:"One row, as JSON."`
}

type webhookSpec struct {
	sourcePosition
	requestSpec
	Secret  textField `yaml:"secret" help:"The signing secret. Default: a random one, in ${provider.secret}."`
	Signing textField `yaml:"signing" choices:"signings" help:"How it is signed. Default: standard, or stripe for that preset."`
	Header  textField `yaml:"header" help:"The header of an hmac or stripe signature."`
}

type stubSpec struct {
	sourcePosition
	routeSpec
	Response *replySpec `yaml:"reply" synonyms:"response" help:"The response. Default: 200 with an empty object."`
}

type linkSpec struct {
	sourcePosition
	// Address is set by the key of any store protocol.
	Address textField `yaml:"*"`
	Port    intField  `yaml:"port" help:"A fixed port for the link."`
}

type mocksSpec struct {
	BindAddress    textField `yaml:"bind" help:"The IP address that links listen on. Default: 127.0.0.1."`
	AdvertisedHost textField `yaml:"advertise" help:"The host name that the service uses to connect to them."`
}

// choicesByTag maps the NAME of a `choices:"NAME"` tag to the field's valid values.
var choicesByTag = map[string][]string{
	"presets":    listPresetNames(),
	"scopes":     {"key", "order"},
	"privileges": {string(localdb.Application), string(localdb.Owner), string(localdb.Superuser)},
	"replays":    {"equivalent", "identical"},
	"kinds":      {string(history.OperationPay), string(history.OperationAuthorize), string(history.OperationCapture), string(history.OperationVoid), string(history.OperationRefund), string(history.OperationPayout), string(history.OperationTransfer), string(history.OperationWrite)},
	"mocks":      mocks.ListPresets(),
	"effects":    {"charge", "hold", "capture", "void", "refund", "reverse", "post", "transfer", "payout"},
	"roundings":  money.ListRoundingModes(),
	"outcomes":   listOptionalOutcomeNames(),
	"signings":   {"standard", "stripe", "hmac"},
	"properties": properties.ListNames(),
	"guarantees": {exactlyOnce, atLeastOnce, atMostOnce},
	"gaps":       gapKindNames,
}
