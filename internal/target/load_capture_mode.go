package target

import (
	"slices"

	"github.com/paytwice/paytwice/mocks"
)

func (l *loader) loadCaptureMode(field textField, preset string) string {
	mode := field.getChoice()
	if mode != "" && !slices.Contains(mocks.ListCaptureModes(preset), mode) {
		l.recordFieldError(field, "`capture` requires a preset whose accounts have that setting, such as `preset: adyen`")
	}
	return mode
}
