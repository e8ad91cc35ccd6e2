# Merges the work of sub-goals into the current folder: sh merge.sh SESSION...
# It uses a repository of its own, so the folder's index, commits and settings stay as they are.
set -eu
unset GIT_INDEX_FILE
inbox=$(dirname "$0")
GIT_DIR=$(mktemp -d)
trap 'rm -rf "$GIT_DIR"' EXIT
export GIT_DIR GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null
git init --quiet --bare --template=
mkdir "$GIT_DIR/info"
echo '* -text -ident -working-tree-encoding !filter !merge' >"$GIT_DIR/info/attributes"
export GIT_WORK_TREE="$PWD"

status=0
for child in "$@"; do
	git fast-import --quiet --force <"$inbox/$child.changes"
	old=$(git rev-parse 'refs/heads/old^{tree}') new=$(git rev-parse 'refs/heads/new^{tree}')
	# Our side is the present state of the files that the sub-goal changed. A folder is no file.
	git read-tree "$old"
	{ git ls-tree -r -z --name-only "$old"; git ls-tree -r -z --name-only "$new"; } |
		xargs -0 sh -c 'for f; do if [ -d "$f" ] && [ ! -L "$f" ]; then git update-index --force-remove -- "$f"; else printf "%s\0" "$f"; fi; done' sh >"$GIT_DIR/paths"
	git update-index --add --remove --replace -z --stdin <"$GIT_DIR/paths"
	ours=$(git write-tree)
	if env "GITHEAD_$ours=yours" "GITHEAD_$new=$child" git -c merge.directoryRenames=false merge-recursive "$old" -- "$ours" "$new"; then
		echo "Merged $child."
	elif [ $? = 1 ]; then
		echo "Merged $child but for the conflicts above. Resolve them in the files; do not merge it again."
		status=1
	else
		echo "$child could not be merged."
		status=1
	fi
done
exit $status
