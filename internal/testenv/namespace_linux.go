package testenv

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// runInNamespace runs command in a new network namespace, and returns its combined output.
func runInNamespace(command *exec.Cmd) ([]byte, error) {
	attributes := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if userID, groupID := os.Getuid(), os.Getgid(); userID != 0 {
		// The ids stay the same, because PostgreSQL refuses to run as root.
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: userID, HostID: userID, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: groupID, HostID: groupID, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	command.SysProcAttr = attributes
	return command.CombinedOutput()
}

func enableLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
