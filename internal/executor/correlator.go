package executor

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// MinTokenLength is the minimum length of an ID for which accidental collisions are negligible.
const MinTokenLength = 8

// orderRef identifies one order of one execution. The zero value refers to no order.
type orderRef struct {
	execution  *Execution
	orderIndex int
}

// hasSameReference reports whether both orders are in one execution and have the same reference.
func (o orderRef) hasSameReference(other orderRef) bool {
	if o.execution != other.execution {
		return false
	}
	references := *o.execution.references.Load()
	return references[o.orderIndex] == references[other.orderIndex]
}

// tokenIndex maps tokens to orders by a 64-bit hash, since a long check has a million tokens.
// A token that unrelated orders have added is ambiguous, and maps to the zero orderRef.
type tokenIndex map[uint64]orderRef

var tokenHashSeed = maphash.MakeSeed()

func (index tokenIndex) getOwner(token string) orderRef {
	return index[maphash.String(tokenHashSeed, token)]
}

func (index tokenIndex) addToken(token string, owner orderRef) (isNew bool) {
	hash := maphash.String(tokenHashSeed, token)
	previousOwner, exists := index[hash]
	switch {
	case !exists:
		index[hash] = owner
	case !owner.hasSameReference(previousOwner):
		index[hash] = orderRef{}
	}
	return !exists
}

// callCorrelator finds the order that a provider call belongs to, among all orders created on a stack.
type callCorrelator struct {
	mu sync.Mutex
	// clientTokens are the references, IDs and keys that the client has sent or received.
	clientTokens tokenIndex
	amounts      map[int64]orderRef
	// ignoresAmounts is set if a declared fee or conversion can turn one order's amount into another's.
	ignoresAmounts bool
	// providerTokens are the effect IDs, references and keys of the calls that have been attributed.
	providerTokens tokenIndex
	// activeTokens holds the clientTokens of running executions, which also match as substrings.
	activeTokens map[*Execution][]string
}

func newCallCorrelator() *callCorrelator {
	return &callCorrelator{
		clientTokens: tokenIndex{}, amounts: map[int64]orderRef{}, providerTokens: tokenIndex{}, activeTokens: map[*Execution][]string{},
	}
}

func (c *callCorrelator) addToken(token string, owner orderRef) {
	if len(token) < MinTokenLength {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clientTokens.addToken(token, owner) && !owner.execution.hasEnded.Load() {
		c.activeTokens[owner.execution] = append(c.activeTokens[owner.execution], token)
	}
}

// reserveAmount returns the smallest amount, at least minAmount, that no recent order has.
func (c *callCorrelator) reserveAmount(minAmount int64, owner orderRef) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	amount := minAmount
	for c.amounts[amount].execution != nil {
		amount++
	}
	c.amounts[amount] = owner
	return amount
}

// releaseAmounts frees the amounts of the executions that have ended.
func (c *callCorrelator) releaseAmounts() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.amounts, func(_ int64, owner orderRef) bool { return owner.execution.hasEnded.Load() })
}

func (c *callCorrelator) removeExecution(e *Execution) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.activeTokens, e)
}

// findOwner returns the order that call belongs to, and indexes the call's identifiers for later calls.
func (c *callCorrelator) findOwner(call *history.Call, effectID string) orderRef {
	c.mu.Lock()
	defer c.mu.Unlock()
	if owner := c.providerTokens.getOwner(effectID); owner.execution != nil {
		return owner
	}
	owner := c.matchCall(call)
	for _, token := range []string{effectID, call.Reference, call.Key} {
		if owner.execution != nil && len(token) >= MinTokenLength {
			c.providerTokens.addToken(token, owner)
		}
	}
	return owner
}

// matchCall matches call by its parent, then by a client token, then by its amount, then by an earlier call.
func (c *callCorrelator) matchCall(call *history.Call) orderRef {
	if owner := c.providerTokens.getOwner(call.Parent); owner.execution != nil {
		return owner
	}
	callTokens := slices.Concat([]string{call.Reference}, call.Tokens)
	for _, token := range callTokens {
		if owner := c.clientTokens.getOwner(token); owner.execution != nil {
			return owner
		}
	}
	joinedTokens := strings.Join(callTokens, " ")
	for _, tokens := range c.activeTokens {
		for _, token := range tokens {
			if strings.Contains(joinedTokens, token) && c.clientTokens.getOwner(token).execution != nil {
				return c.clientTokens.getOwner(token)
			}
		}
	}
	if owner := c.amounts[call.Amount]; owner.execution != nil && !c.ignoresAmounts {
		return owner
	}
	return cmp.Or(c.providerTokens.getOwner(call.Key), c.providerTokens.getOwner(call.Reference))
}

// findRecorder adapts findOwner for the message dispatcher.
func (c *callCorrelator) findRecorder(call *history.Call) (recorder *faults.MessageRecorder, orderIndex int, ok bool) {
	owner := c.findOwner(call, "")
	if owner.execution == nil {
		return nil, history.Unattributed, false
	}
	return owner.execution.activeRecorder.Load(), owner.orderIndex, true
}
