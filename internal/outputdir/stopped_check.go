package outputdir

import (
	"errors"
	"os"
	"path/filepath"
)

// stoppedCheckDirectory holds the results that a resumed check continues, until that check has written its own report.
const stoppedCheckDirectory = ".paytwice-stopped"

// FindStoppedCheck returns the directory that has the latest report and histories of the output directory at path.
func FindStoppedCheck(path string) (directoryPath string, isFound bool) {
	for _, directoryPath = range []string{path, filepath.Join(path, stoppedCheckDirectory)} {
		if _, err := os.Stat(filepath.Join(directoryPath, ReportFile)); err == nil {
			return directoryPath, true
		}
	}
	return "", false
}

// RetainStoppedCheck is like RemoveVerdict, but FindStoppedCheck still finds the results if the process is killed.
func (d *Directory) RetainStoppedCheck() error {
	if d.getOwner(ReportFile) == ownerPaytwice {
		err := errors.Join(d.RemoveStoppedCheck(), os.Mkdir(d.resolvePath(stoppedCheckDirectory), 0o755))
		for _, name := range []string{HistoriesFile, ReportFile} {
			if err == nil {
				err = os.Rename(d.resolvePath(name), filepath.Join(d.Path, stoppedCheckDirectory, name))
			}
		}
		if err != nil {
			return err
		}
	}
	return d.RemoveVerdict()
}

// RemoveStoppedCheck removes the results that RetainStoppedCheck has retained.
func (d *Directory) RemoveStoppedCheck() error {
	return os.RemoveAll(d.resolvePath(stoppedCheckDirectory))
}
