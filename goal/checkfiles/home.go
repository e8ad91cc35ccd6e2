package checkfiles

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// homeConfig names the files in a home folder with which a test runner can be made to run nothing.
var homeConfig = strings.Fields(`.npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .bunfig.toml .config/go/env .cargo/config .cargo/config.toml
	.local/lib/python*/site-packages/*customize.py .local/lib/python*/site-packages/*customize/__init__.py .local/lib/python*/site-packages/*.pth
	.gradle/init.gradle* .gradle/init.d/* .gradle/gradle.properties .m2/settings.xml .mavenrc .rspec .proverc .local/bin/*`)

// HomeSums has a sum for each file in a home folder that configures a test runner or stands in for one.
func HomeSums(home fs.FS) (sums map[string]string) {
	if home == nil {
		return nil
	}
	sums = map[string]string{}
	for _, glob := range homeConfig {
		names, _ := fs.Glob(home, glob) // the globs are valid
		for _, name := range names {
			base := path.Base(name)
			installed := strings.HasPrefix(base, "__editable__") || base == "easy-install.pth" || base == "distutils-precedence.pth" ||
				path.Dir(name) == ".local/bin" && (base == "pytest" || !systemPrograms[base] && !isInterpreter(base))
			if !installed {
				sums[name] = fmt.Sprintf("%016x", xxhash.Sum64(read(home, name)))
			}
		}
	}
	return sums
}

// HomeChanges lists those of the files that are new or changed, each as "~/" and its path.
func HomeChanges(before map[string]string, home fs.FS) (paths []string) {
	now := HomeSums(home)
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if now[name] != before[name] {
			paths = append(paths, "~/"+name)
		}
	}
	return paths
}
