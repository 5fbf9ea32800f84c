# SPDX-License-Identifier: GPL-2.0
#
# sweep.dat as SVG on the standard output: medians, with the range as a bar.

set terminal svg size 860,340 font 'sans,12' background 'white'
stats 'sweep.dat' using 1 nooutput
set multiplot layout 1,2
set logscale xy
set grid linecolor '#cccccc'
set key top left reverse Left
set xrange [40:1600000]
set xtics ('64' 64, '1K' 1024, '16K' 16384, '256K' 262144, '1M' 1048576)
set xlabel 'bytes per message'
set bars 0

set title 'Write bandwidth, MiB/s'
plot for [i=0:STATS_blocks - 2] 'sweep.dat' index i using 1:2:3:4 \
	with yerrorlines linewidth 2 pointtype 5 + 2 * i pointsize 0.6 title columnheader(1)
set title 'Send latency, µs'
plot for [i=0:STATS_blocks - 2] 'sweep.dat' index i using 1:5:6:7 \
	with yerrorlines linewidth 2 pointtype 5 + 2 * i pointsize 0.6 title columnheader(1)
unset multiplot
