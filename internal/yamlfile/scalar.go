package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/internal/redact"
)

// ParseInteger parses a decimal integer from minimum to maximum. Its error does not quote text, which may come from the environment.
func ParseInteger(text string, minimum, maximum int) (int, error) {
	// Generators that represent every number as a float write 60 as 60.0.
	number, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if err != nil || number < minimum || number > maximum {
		return 0, fmt.Errorf("expected an integer from %d to %d", minimum, maximum)
	}
	return number, nil
}

// ParseBool parses true, false and their YAML 1.1 spellings, in any case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, nil
	case "false", "no", "n", "off":
		return false, nil
	}
	return false, errors.New("expected true or false")
}

// ParseDuration parses a duration that is not negative. It never assumes a unit.
func ParseDuration(text string) (time.Duration, error) {
	if duration, err := time.ParseDuration(text); err == nil && duration >= 0 {
		return duration, nil
	}
	example := "500ms, 2s or 1m30s"
	if match := regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*(?i:(ms|mil|s|m|h|$))`).FindStringSubmatch(text); match != nil {
		example = match[1] + cmp.Or(strings.Replace(strings.ToLower(match[2]), "mil", "ms", 1), "s")
	}
	return 0, fmt.Errorf("expected a duration with a unit, such as %s", example)
}

// decodeScalar parses the source text of node, so quotes have no effect and no number is truncated or read as octal.
func decodeScalar(node *yaml.Node, value reflect.Value, tag reflect.StructTag) (err error) {
	text := strings.TrimSpace(node.Value)
	switch destination := value.Addr().Interface().(type) {
	case *time.Duration:
		*destination, err = ParseDuration(text)
	case *bool:
		*destination, err = ParseBool(text)
	case *int:
		*destination, err = ParseInteger(text, getIntegerTag(tag, "min", 1), getIntegerTag(tag, "max", math.MaxInt32))
	case *int64:
		var value int
		value, err = ParseInteger(text, getIntegerTag(tag, "min", 1), getIntegerTag(tag, "max", math.MaxInt))
		*destination = int64(value)
	default:
		// The encoder writes a string that is not valid UTF-8 as !!binary, which this decodes.
		if node.Decode(destination) != nil {
			err = errors.New("expected text")
		}
	}
	if err != nil {
		return fmt.Errorf("%w, got %.40q", err, redact.ReplaceByFormat(node.Value))
	}
	return nil
}

func getIntegerTag(tag reflect.StructTag, name string, fallback int) int {
	if number, err := strconv.Atoi(tag.Get(name)); err == nil {
		return number
	}
	return fallback
}
