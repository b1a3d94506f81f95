package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// isGroupAlive reports whether a process of the group can still hold a socket. Zombies can't, and they persist in
// a container whose PID 1 doesn't reap them.
func isGroupAlive(groupID int) bool { return hasThreadInOtherState(groupID, "ZX") }

// isGroupStopped reports whether no thread of the group is running. State D counts as stopped, because a shell is in it while its vforked
// child is stopped; such a thread stops before it runs any more of its own code.
func isGroupStopped(groupID int) bool { return !hasThreadInOtherState(groupID, "TtDZX") }

// isGroupRunnable reports whether a thread of the group is running or waiting for a CPU.
func isGroupRunnable(groupID int) bool { return hasThreadInOtherState(groupID, "SDTtZXI") }

// hasThreadInOtherState reports whether the group has a thread in none of the given proc(5) states. It reads every thread, because the first
// can be a zombie while the others still hold the process's files.
func hasThreadInOtherState(groupID int, states string) bool {
	if syscall.Kill(-groupID, 0) == syscall.ESRCH {
		return false
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if pgid, err := syscall.Getpgid(pid); err != nil || pgid != groupID {
			continue
		}
		// The directory is empty or missing once the process has exited.
		taskDirectory := "/proc/" + entry.Name() + "/task/"
		threads, _ := os.ReadDir(taskDirectory)
		for _, thread := range threads {
			if state, ok := readThreadState(taskDirectory + thread.Name()); ok && strings.IndexByte(states, state) < 0 {
				return true
			}
		}
	}
	return false
}

// readThreadState reads the letter after the name in "12 (name) S ...". The name may contain parentheses itself.
func readThreadState(taskDirectory string) (state byte, ok bool) {
	stat, err := os.ReadFile(taskDirectory + "/stat")
	index := bytes.LastIndexByte(stat, ')') + 2
	if err != nil || index >= len(stat) {
		return 0, false
	}
	return stat[index], true
}
