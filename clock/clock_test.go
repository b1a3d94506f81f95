package clock

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNowAndSleepFollowTheOffsetFile(t *testing.T) {
	offsetPath = filepath.Join(t.TempDir(), "offset")
	t.Cleanup(func() { offsetPath = "" })
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		sleepResult := make(chan error)
		go func() { sleepResult <- Sleep(ctx, time.Hour) }()
		synctest.Wait()
		require.NoError(t, os.WriteFile(offsetPath, []byte("+3600\n"), 0o600))
		assert.Equal(t, time.Now().Add(time.Hour), Now())
		assert.NoError(t, <-sleepResult)
		assert.ErrorIs(t, Sleep(ctx, time.Hour), context.DeadlineExceeded)
	})
}
