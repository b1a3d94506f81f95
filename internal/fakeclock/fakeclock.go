// Package fakeclock advances the time that other processes see, through libfaketime or package clock.
package fakeclock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/paytwice/paytwice/clock"
	"github.com/paytwice/paytwice/internal/process"
)

const libraryName = "libfaketimeMT.so.1"

// Clock is an offset from the real time. It is safe for concurrent use.
type Clock struct {
	// Env makes a process follow the clock.
	Env []string

	path     string
	cleanups []func()
	mu       sync.Mutex
	offset   time.Duration
}

// FindLibrary returns the path of libfaketime.
func FindLibrary() (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("it is supported only on Linux")
	}
	for _, directory := range []string{"/usr/lib*/*", "/usr/lib*", "/usr/local/lib*"} {
		if paths, _ := filepath.Glob(filepath.Join(directory, "faketime", libraryName)); len(paths) > 0 {
			return paths[0], nil
		}
	}
	return "", errors.New("found no libfaketime: install that package, as with `sudo apt-get install libfaketime`")
}

// New returns a clock that shows the real time.
func New(ctx context.Context) (_ *Clock, err error) {
	library, err := FindLibrary()
	if err != nil {
		return nil, err
	}
	// $TMPDIR may be private, and a store's server may run as another user.
	directory, removeDirectory, err := process.CreateTempDirIn("/tmp", "paytwice-clock-")
	if err != nil {
		return nil, err
	}
	c := &Clock{path: filepath.Join(directory, "offset"), cleanups: []func(){removeDirectory}}
	c.Env = []string{
		"LD_PRELOAD=" + strings.TrimSpace(library+" "+os.Getenv("LD_PRELOAD")),
		"FAKETIME_TIMESTAMP_FILE=" + c.path, "FAKETIME_NO_CACHE=1", "NO_FAKE_STAT=1", clock.FileVariable + "=" + c.path,
	}
	if err = errors.Join(os.Chmod(directory, 0o755), c.AddOffset(0), c.createSharedMemory(ctx)); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// createSharedMemory creates libfaketime's semaphore and shared memory once. Otherwise each command would leave its own in /dev/shm.
func (c *Clock) createSharedMemory(ctx context.Context) error {
	var output process.Tail
	if err := process.RunCommand(ctx, process.Spec{Command: `echo "$FAKETIME_SHARED"; exec true`, Env: c.Env, Output: &output}); err != nil {
		return fmt.Errorf("loading libfaketime: %w: %s", err, &output)
	}
	names := strings.Fields(output.String())
	if len(names) != 2 {
		return nil // This version of libfaketime creates none.
	}
	c.Env = append(c.Env, "FAKETIME_SHARED="+strings.Join(names, " "))
	paths := []string{"/dev/shm/sem." + filepath.Base(names[0]), "/dev/shm/" + filepath.Base(names[1])}
	cancelAtExit, err := process.RegisterExitCommand(process.Spec{Command: "rm -f " + process.QuoteWords(paths...)})
	if err != nil {
		return err
	}
	for _, path := range paths {
		c.cleanups = append(c.cleanups, func() { _ = os.Remove(path) })
		err = errors.Join(err, os.Chmod(path, 0o666))
	}
	c.cleanups = append(c.cleanups, cancelAtExit)
	return err
}

// AddOffset advances the clock by duration, which must be whole seconds.
func (c *Clock) AddOffset(duration time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offset += duration
	// A reader must never see a partial file.
	newPath := c.path + ".new"
	return errors.Join(os.WriteFile(newPath, fmt.Appendf(nil, "+%d\n", c.offset/time.Second), 0o600), os.Chmod(newPath, 0o644), os.Rename(newPath, c.path))
}

// Now returns the clock's time. A nil Clock has the real time.
func (c *Clock) Now() time.Time {
	if c == nil {
		return time.Now()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.offset)
}

// Close removes the clock's files. No process may use it any more.
func (c *Clock) Close() {
	for _, cleanup := range c.cleanups {
		cleanup()
	}
}
