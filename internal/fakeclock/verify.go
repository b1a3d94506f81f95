package fakeclock

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const modulePath = "github.com/paytwice/paytwice"

// VerifyProcesses returns an error if a process in one of the groups has a TCP socket and doesn't follow a fake clock.
// A process without one, such as a compiler, does none of the service's work.
func VerifyProcesses(groupIDs []int) error {
	directories, _ := filepath.Glob("/proc/[0-9]*")
	for _, directory := range directories {
		pid, _ := strconv.Atoi(filepath.Base(directory))
		if groupID, err := syscall.Getpgid(pid); err == nil && slices.Contains(groupIDs, groupID) && hasTCPSocket(directory) {
			if err := verifyProcess(directory); err != nil {
				return err
			}
		}
	}
	return nil
}

func verifyProcess(directory string) error {
	path, _ := os.Readlink(directory + "/exe")
	if info, err := buildinfo.ReadFile(directory + "/exe"); err == nil {
		if !slices.ContainsFunc(append(info.Deps, &info.Main), func(module *debug.Module) bool { return module.Path == modulePath }) {
			return fmt.Errorf("%s is a Go program, which reads the time without libc; replace its time.Now and time.Sleep with those of %s/clock", filepath.Base(path), modulePath)
		}
	} else if mappings, err := os.ReadFile(directory + "/maps"); err == nil && len(mappings) > 0 && !bytes.Contains(mappings, []byte(libraryName)) {
		return fmt.Errorf("%s hasn't loaded libfaketime; it must be linked dynamically, and inherit LD_PRELOAD", filepath.Base(path))
	}
	return nil
}

// hasTCPSocket compares the process's descriptors with the inodes in its tables of TCP sockets. See proc_net(5).
func hasTCPSocket(directory string) bool {
	const inodeColumn = 9
	isTCPSocket := map[string]bool{}
	for _, name := range []string{"/net/tcp", "/net/tcp6"} {
		table, _ := os.ReadFile(directory + name)
		for line := range strings.Lines(string(table)) {
			if columns := strings.Fields(line); len(columns) > inodeColumn {
				isTCPSocket["socket:["+columns[inodeColumn]+"]"] = true
			}
		}
	}
	descriptorPaths, _ := filepath.Glob(directory + "/fd/*")
	return slices.ContainsFunc(descriptorPaths, func(path string) bool {
		destination, _ := os.Readlink(path)
		return isTCPSocket[destination]
	})
}
