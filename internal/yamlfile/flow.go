package yamlfile

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// FormatFlowScalar returns text as a YAML string on one line that is valid inside {…} or […]. It is quoted only if necessary.
func FormatFlowScalar(text string) string {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}}}
	data, err := yaml.Marshal(list)
	if line := strings.TrimSpace(string(data)); err == nil && !strings.Contains(line, "\n") {
		return line[1 : len(line)-1]
	}
	return strconv.Quote(text)
}
