package executor

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/template"
)

// readBalance records the target's accounts, which is meaningful only while the plan runs exclusively on its stack.
// The first value that it reads of an account is its initial balance.
func (e *Execution) readBalance(ctx context.Context) {
	if len(e.target.Balances) == 0 || !e.options.IsExclusive || e.hasEnded.Load() {
		return
	}
	var orderSessions []*client.Session
	e.withLock(func(*history.History) {
		for _, o := range e.orders {
			orderSessions = append(orderSessions, o.session)
		}
	})
	e.readAccounts(ctx, false, e.stack.client.GetBaseSession(0))
	e.readAccounts(ctx, true, orderSessions...)
}

// readAccounts reads either the accounts of each order or the others, in each of sessions.
func (e *Execution) readAccounts(ctx context.Context, isPerOrder bool, sessions ...*client.Session) {
	for index, balance := range e.target.Balances {
		for _, session := range sessions {
			if balance.IsPerOrder != isPerOrder || !e.options.IsExclusive {
				continue
			}
			var accounts []history.AccountBalance
			var err error
			for requestCount, startTime := 1, history.Now(); ; requestCount++ {
				e.stack.Dispatcher.RunLookup(func() { accounts, err = e.fetchAccount(ctx, session, index) })
				// An outage of the store may be in progress.
				if err == nil || requestCount >= maxResendCount && history.Now().Sub(startTime) > 3*maxOutageDuration || ctx.Err() != nil {
					break
				}
				concurrency.SleepContext(ctx, getBackoff(requestCount))
			}
			if err != nil {
				e.abortUnlessCanceled(ctx, e.stack.AppendOutputToError(fmt.Errorf("balance: %w", err)))
				return
			}
			e.withLock(func(h *history.History) { recordAccounts(h, accounts) })
		}
	}
}

// recordAccounts updates the accounts of h and their total, without modifying what a copy of h shares.
func recordAccounts(h *history.History, accounts []history.AccountBalance) {
	h.Accounts, h.Balance = slices.Clone(h.Accounts), &history.Balance{}
	for _, account := range accounts {
		if i := slices.IndexFunc(h.Accounts, func(a history.AccountBalance) bool {
			return a.AccountView == account.AccountView && a.Name == account.Name
		}); i >= 0 {
			h.Accounts[i].After = account.After
		} else {
			h.Accounts = append(h.Accounts, account)
		}
	}
	for view, total := range history.SumAccounts(h.Accounts) {
		if !view.IsReserved {
			h.Balance.Before, h.Balance.After = h.Balance.Before+total.Before, h.Balance.After+total.After
		}
	}
}

// fetchAccount returns the balance and any reserved amount of the target's account at index. An account that doesn't exist yet is empty.
func (e *Execution) fetchAccount(ctx context.Context, session *client.Session, index int) (accounts []history.AccountBalance, err error) {
	balance := e.target.Balances[index]
	wire, err := balance.Request.RenderRequest(session.Vars)
	if err != nil {
		return nil, err
	}
	response, err := e.fetchDocument(ctx, session, balance.Request, session.Vars)
	isMissing := response.GetEffectiveStatus() == http.StatusNotFound
	if err != nil && !isMissing {
		return nil, err
	}
	for i, path := range []template.Path{balance.Amount, balance.ReservedAmount} {
		account := history.AccountBalance{AccountView: history.AccountView{Index: index, IsReserved: i == 1}, Name: e.stack.BuildExcerpt([]byte(wire.RequestURI))}
		if balance.IsPerOrder && len(wire.Body) > 0 {
			// The body selects the account.
			account.Name += " " + computeDigest(wire.Body)
		}
		switch text, isFound := path.SelectString(response.Doc); {
		case path.IsZero():
			continue
		case isFound && !isMissing:
			if account.Before, err = e.target.Amount.ParseAmount(text); err != nil {
				return nil, err
			}
		case !isMissing:
			return nil, fmt.Errorf("the response has no %s: %s", path, e.stack.BuildExcerpt(response.Body))
		}
		if account.After = account.Before; !account.IsReserved {
			account.MinAmount = balance.MinAmount
		}
		accounts = append(accounts, account)
	}
	return accounts, nil
}

// getAvailableAmount returns what the operation could take, at the start of the plan, from the first account with a minimum that it debits.
func (e *Execution) getAvailableAmount(operationName string) (amount int64, isLimited bool) {
	baseline := e.executor.Model.GetOperation(operationName).Baseline
	e.withLock(func(h *history.History) {
		for _, account := range h.Accounts {
			if change, _ := baseline.FindAccountChange(account.AccountView); account.MinAmount != nil && change.Sign < 0 && !isLimited {
				amount, isLimited = account.Before-*account.MinAmount, true
			}
		}
	})
	return amount, isLimited
}
