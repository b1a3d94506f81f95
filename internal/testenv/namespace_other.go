//go:build !linux

package testenv

import (
	"errors"
	"os/exec"
)

func runInNamespace(*exec.Cmd) ([]byte, error) { return nil, errors.ErrUnsupported }

func enableLoopback() error { return errors.ErrUnsupported }
