package project

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/infer"
)

// The limits keep the search short in a large repository or a home directory.
const (
	maxVisitedCount    = 20_000
	maxSourceBytes     = 8 << 20
	maxSourceFileBytes = 256 << 10
)

var (
	sourceExtensions   = strings.Fields(".js .mjs .cjs .ts .tsx .jsx .py .rb .php .go .java .kt .cs .ex .exs .rs .prisma")
	settingsFileNames  = strings.Fields(".env.example .env.sample .env.template package.json requirements.txt Gemfile database.yml")
	skippedDirectories = strings.Fields("node_modules vendor venv dist build target tmp test tests spec testdata __tests__ paytwice-out")
	driverWords        = strings.Fields(`postgres psycopg pgx "pg" 'pg' mysql mariadb mongo`)
)

// sourceSummary holds what the source files mention.
type sourceSummary struct {
	variableNames, webhookPaths []string
	// wordCounts holds the number of files with each of driverWords and each vendor's name.
	wordCounts map[string]int
}

func summarizeSource(directory string) sourceSummary {
	variablePattern := regexp.MustCompile(`(?m)(?:\benv\.|(?i:env|environ|environ\.get|env\.fetch)[(\[]["'])([A-Z][A-Z0-9_]+)|^([A-Z][A-Z0-9_]+)=`)
	routePattern := regexp.MustCompile(`(?:["'\x60](?:POST )?/|(?:path|post)[( ]["'])([\w/-]*(?i:webhook)[\w/-]*)["'\x60]`)
	fileRoutePattern := regexp.MustCompile(`(?:^|/)(?:app|pages)(/api/[\w/-]*webhook[\w/-]*?)(?:/route|/index)?\.[jt]s$`)
	summary, words := sourceSummary{wordCounts: map[string]int{}}, slices.Clone(driverWords)
	for _, vendor := range infer.Vendors {
		words = append(words, vendor.Preset)
	}
	root, visitedCount, byteCount := os.DirFS(directory), 0, 0
	_ = fs.WalkDir(root, ".", func(filePath string, entry fs.DirEntry, err error) error { // The function returns no error.
		if visitedCount++; visitedCount > maxVisitedCount || byteCount > maxSourceBytes {
			return fs.SkipAll
		} else if err != nil || filePath == "." {
			return nil
		}
		name := entry.Name()
		if entry.IsDir() && (strings.HasPrefix(name, ".") || slices.Contains(skippedDirectories, name)) {
			return fs.SkipDir
		}
		isSource := slices.Contains(sourceExtensions, path.Ext(name)) || slices.Contains(settingsFileNames, name)
		if info, err := entry.Info(); !isSource || err != nil || !info.Mode().IsRegular() || info.Size() > maxSourceFileBytes {
			return nil
		}
		content, _ := fs.ReadFile(root, filePath)
		byteCount += len(content)
		text, lowerText := string(content), strings.ToLower(string(content))
		for _, word := range words {
			if strings.Contains(lowerText, word) {
				summary.wordCounts[word]++
			}
		}
		for _, groups := range variablePattern.FindAllStringSubmatch(text, -1) {
			summary.variableNames = append(summary.variableNames, groups[1]+groups[2])
		}
		if groups := fileRoutePattern.FindStringSubmatch(filePath); groups != nil {
			summary.webhookPaths = append(summary.webhookPaths, groups[1])
		} else if strings.Contains(lowerText, "webhook") {
			for _, groups := range routePattern.FindAllStringSubmatch(text, -1) {
				summary.webhookPaths = append(summary.webhookPaths, "/"+strings.TrimPrefix(groups[1], "/"))
			}
		}
		return nil
	})
	slices.Sort(summary.variableNames)
	summary.variableNames = slices.Compact(summary.variableNames)
	return summary
}

// FindWebhookPath returns the route at which the service receives the vendor's events, or "".
func (s Service) FindWebhookPath(vendor *infer.Vendor) (webhookPath string) {
	for _, candidate := range s.source.webhookPaths {
		isForVendor := func(v *infer.Vendor) bool { return strings.Contains(strings.ToLower(candidate), v.Preset) }
		if isForVendor(vendor) {
			return candidate
		} else if webhookPath == "" && !slices.ContainsFunc(infer.Vendors, isForVendor) {
			webhookPath = candidate
		}
	}
	return webhookPath
}
