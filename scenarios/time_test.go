package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARenewalsFaultIsAFaultPoint(t *testing.T) {
	const period = 744 * time.Hour
	profile := newTestProfile()
	listRenewalPlans := func() (plans []Plan) {
		for _, point := range profile.ListFaultPoints(Full) {
			if strings.HasSuffix(point.Label, "in the next period") {
				plans = append(plans, point.Plans...)
			}
		}
		return plans
	}
	assert.Empty(t, listRenewalPlans())

	profile.HasFakeClock, profile.FindOperation("pay").BillingPeriod = true, period
	plans := listRenewalPlans()
	require.NotEmpty(t, plans)
	for _, plan := range plans {
		requireRunnablePlan(t, profile, plan)
		lastStep := plan.Steps[len(plan.Steps)-1]
		assert.Equal(t, period, lastStep.Advance)
		assert.Len(t, lastStep.Faults, 1)
		assert.Equal(t, lastStep.Faults, plan.ListFaults())
	}
}
