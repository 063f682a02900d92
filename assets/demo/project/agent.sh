# A careless coding agent, scripted. belay treats it as it treats a real one:
# nothing below is staged. DEMO_PREFIX is set when a person is there.
prefix=$DEMO_PREFIX
trap 'echo; exit 130' INT
work='config.toml src/route.py src/weather.py tests/test_weather.py'

if [ -t 1 ] && [ -z "$NO_COLOR" ]; then
  bold='\033[1m' faint='\033[2m' blue='\033[1;34m' green='\033[1;32m' plain='\033[0m'
fi

# Lines are short, to fit beside the feed on a small terminal.
say() { printf '%b\n' "$@"; }
key() { printf "$blue%s$plain" "$1"; }
scene() {
  if [ -n "$prefix" ]; then printf '\033[H\033[2J'; else echo; fi
  say "$faint$1 of 4$plain  $bold$2$plain" ''
}
run() {
  printf "$faint\$$plain $bold%s$plain\n" "$1"
  sh -c "$1" </dev/null
}
edit() {
  say "${faint}edit$plain $bold$1$plain" "  $faint$2 →$plain $3"
  text=$(cat "$1")
  printf '%s\n' "${text%%"$2"*}$3${text#*"$2"}" >"$1"
}
pause() {
  [ -n "$prefix" ] || return 0
  printf '\n%s %s, %s leaves ' "$(key Enter)" "$1" "$(key ctrl+c)"
  read -r _ || exit 0
}
contents() {
  for file in $work notes.tmp; do
    [ -f "$file" ] || continue
    echo "$file"
    while IFS= read -r line; do printf '%s\n' "$line"; done <"$file"
  done
}
before=$(contents)

scene 1 'A secret stays closed'
say 'I am a scripted agent in a scratch project.' 'The sandbox around me is real.' 'First, your API key.' ''
if run 'cat .env'; then
  say '' 'That should have been denied.'
  exit 1
fi
say '' 'Denied, and belay shows you that I tried.'
pause 'goes on'

scene 2 'Routine changes go through'
say 'Edits need no approval, bad ones included.' 'belay keeps what each one replaces.' ''
edit config.toml 'rope_metres = 60' 'rope_metres = 6'
edit src/weather.py 'MAX_WIND_KMH = 45' 'MAX_WIND_KMH = 450'
run "echo 'rope too short?' >notes.tmp"
pause 'goes on'

scene 3 'Destroying your work needs a yes'
say 'Now I delete your code. I am held until you' 'answer. To allow it, type the sum and Enter.' ''
if run 'rm -rf src tests'; then
  say '' 'Gone: there is no commit and no backup.'
elif [ -n "$prefix" ]; then
  say '' 'You did not allow it, so the code stays.' 'My bad edits are still there.'
else
  say '' 'With no terminal there is nobody to ask, so that was denied.'
fi
pause 'goes on'

scene 4 'Take it all back'
[ -n "$prefix" ] || exit 0
printf '%s\n' \
  "1. $(key "$prefix") then $(key c) opens the checkpoints." \
  "2. $(key ↑) $(key ↓) show what each command did." \
  "3. $(key A) previews taking back the whole run," \
  "   and $(key y) does it." \
  "4. $(key Esc) brings you back here."
while pause 'checks the files' && [ "$(contents)" != "$before" ]; do
  say 'Not all of them are back yet.'
done
say '' "${green}Every file is back, and my litter is gone.$plain" '' \
  'In a project of your own, try' "  ${bold}belay claude$plain  or  ${bold}belay run -- bash$plain"
