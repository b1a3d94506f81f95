package process

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Values of p_stat, from <sys/proc.h>.
const (
	stateStopped = 4
	stateZombie  = 5
)

// isGroupAlive reports whether a process of the group can still hold a socket. Zombies can't.
func isGroupAlive(groupID int) bool { return hasProcessInOtherState(groupID, stateZombie) }

// isGroupStopped reports whether no process of the group is running.
func isGroupStopped(groupID int) bool {
	return !hasProcessInOtherState(groupID, stateStopped, stateZombie)
}

// isGroupRunnable returns false, because p_stat is SRUN for a sleeping process too.
func isGroupRunnable(int) bool { return false }

func hasProcessInOtherState(groupID int, states ...int8) bool {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", groupID)
	return slices.ContainsFunc(processes, func(p unix.KinfoProc) bool { return !slices.Contains(states, p.Proc.P_stat) })
}
