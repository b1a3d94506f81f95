// Package machine measures the CPU and the memory that are available to a check.
package machine

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/process"
)

const (
	// sampleInterval spans enough clock ticks to give a stable figure.
	sampleInterval = 500 * time.Millisecond
	// minIdleCores is the unused capacity from which the machine counts as partly idle.
	minIdleCores = 0.2
)

// CPUMonitor samples the CPU usage of the whole machine. The zero value is ready for concurrent use.
type CPUMonitor struct {
	mu          sync.Mutex
	sampleTime  time.Time
	busySeconds float64
	isIdle      bool
}

// HasIdleCPU reports whether CPU capacity went unused in the latest sample. The capacity is GOMAXPROCS, which follows a container's quota.
func (m *CPUMonitor) HasIdleCPU() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if elapsed := time.Since(m.sampleTime); elapsed >= sampleInterval {
		times, err := cpu.Times(false)
		if err != nil || len(times) == 0 {
			return false
		}
		busySeconds := times[0].User + times[0].Nice + times[0].System + times[0].Irq + times[0].Softirq + times[0].Steal
		m.isIdle = !m.sampleTime.IsZero() && float64(runtime.GOMAXPROCS(0))-(busySeconds-m.busySeconds)/elapsed.Seconds() >= minIdleCores
		m.sampleTime, m.busySeconds = time.Now(), busySeconds
	}
	return m.isIdle
}

// GetAvailableMemory returns the bytes that the machine has available, or the container's limit if that is lower.
func GetAvailableMemory() uint64 {
	byteCount := uint64(math.MaxUint64)
	if memory, err := mem.VirtualMemory(); err == nil {
		byteCount = memory.Available
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		byteCount = min(byteCount, limit)
	}
	return byteCount
}

// GetResidentMemory returns the resident bytes of all processes in the given process groups.
func GetResidentMemory(groupIDs []int) (byteCount uint64) {
	pids, _ := process.Pids()
	for _, pid := range pids {
		if groupID, err := syscall.Getpgid(int(pid)); err != nil || !slices.Contains(groupIDs, groupID) {
			continue
		}
		// A process that has exited uses no memory.
		if memory, err := (&process.Process{Pid: pid}).MemoryInfo(); err == nil {
			byteCount += memory.RSS
		}
	}
	return byteCount
}
