# Usage: bash invoice.sh ORDER.csv
set -eu
. ./money.sh

# row LABEL CENTS prints one line of the invoice.
row() {
	printf '%-34s %10s\n' "$1" "$(money "$2")"
}

subtotal=0
while IFS=, read -r item quantity price; do
	if [[ $item == item ]]; then
		continue # the header
	fi
	amount=$((quantity * price))
	subtotal=$((subtotal + amount))
	row "$quantity x $item" "$amount"
done <"$1"

off=$(discount "$subtotal")
row Subtotal "$subtotal"
row Discount "$off"
row Total $((subtotal - off))
