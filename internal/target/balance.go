package target

import (
	"slices"

	"github.com/paytwice/paytwice/internal/template"
)

// Balance reads one of the service's accounts.
type Balance struct {
	Request template.Request
	// ReservedAmount is optional.
	Amount, ReservedAmount template.Path
	// MinAmount is in minor units. It is nil if the account has no lower limit.
	MinAmount *int64
	// IsPerOrder means that Request has a placeholder of an order.
	IsPerOrder bool
}

type balanceSpec struct {
	sourcePosition
	requestSpec
	Amount         pathField `yaml:"amount" required:"" help:"The balance in the response. A 404 is a balance of 0."`
	ReservedAmount pathField `yaml:"reserved" help:"The amount that open operations have reserved."`
	MinAmount      intField  `yaml:"min" help:"The lowest balance that the service may allow, in minor units."`
}

const maxBalanceCount = 16

func (l *loader) loadBalances(specs []balanceSpec, setupScope, orderScope scope) {
	if len(specs) > maxBalanceCount {
		l.recordFieldError(specs[maxBalanceCount], "expected at most %d accounts, got %d", maxBalanceCount, len(specs))
	}
	for _, spec := range specs {
		balance := Balance{Request: l.loadRequest(spec.requestSpec, orderScope), Amount: l.loadPath(spec.Amount, ""), ReservedAmount: l.loadPath(spec.ReservedAmount, "")}
		balance.IsPerOrder = slices.ContainsFunc(append(listSavedNames(l.target.OrderCalls), orderScope.names...), func(name string) bool {
			return balance.Request.HasPlaceholder(name) && (!setupScope.allowsName(name) || slices.Contains(listSavedNames(l.target.OrderCalls), name))
		})
		if spec.MinAmount.isSet() {
			balance.MinAmount = new(int64(l.loadInteger(spec.MinAmount, 0, -1e15, 1e15)))
		}
		l.target.Balances = append(l.target.Balances, balance)
	}
}
