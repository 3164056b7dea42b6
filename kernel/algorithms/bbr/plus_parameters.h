/* SPDX-License-Identifier: GPL-2.0 */
/* The parameters that BBRv2+ adds, under the names of its authors' module. */

#define PLUS(name) PARAM(bbr2plus_##name)
#define PLUS_MODE "bbr2plus_fast_conv_on|bbr2plus_switch_to_bbr2_thresh"

DEFINE_PARAM(pacing_gain_pre_up, 281, 0, 1023, "/256", PLUS_MODE, "pacing gain in PRE_UP");
DEFINE_PARAM(pacing_gain_guard, 256, 0, 1023, "/256", PLUS_MODE, "pacing gain in GUARD");
DEFINE_PARAM(pacing_gain_post_up, 256, 0, 1023, "/256", PLUS_MODE, "pacing gain in POST_UP");
DEFINE_PARAM(pacing_gain_down_slightly, 230, 0, 1023, "/256", PLUS_MODE,
	     "pacing gain after a failed try");

DEFINE_PARAM(bbr2plus_fast_conv_on, 1, 0, 1, "bool", "", "start in plus mode");
DEFINE_PARAM(bbr2plus_fast_conv_probe_cycle_base, 8, 0, 1024, "rounds", PLUS_MODE,
	     "fixed length of CRUISE");
DEFINE_PARAM(bbr2plus_fast_conv_probe_cycle_random, 4, 0, 1024, "rounds", PLUS_MODE,
	     "random length of CRUISE");
DEFINE_PARAM(bbr2plus_fast_conv_preup_rtt_thresh, 5, 0, 51, "/256",
	     "bbr2plus_fast_conv_rtt_error_us",
	     "rise in RTT tolerated by a try");
DEFINE_PARAM(bbr2plus_fast_conv_probe_again_thresh, 5, 0, 512, "/256",
	     "bbr2plus_fast_conv_rtt_error_us",
	     "rise in RTT tolerated for another UP");
DEFINE_PARAM(bbr2plus_fast_conv_rtt_error_us, 2000, 0, 10000, "us", PLUS_MODE,
	     "ceiling on both tolerances");
DEFINE_PARAM(bbr2plus_copa_style, 0, 0, 1, "bool", PLUS_MODE,
	     "a try compares the minima of rounds rather than smoothed RTTs");
DEFINE_PARAM(bbr2plus_fast_conv_srtt_round, 1, 1, 8, "rounds", PLUS_MODE,
	     "length of one RTT bucket");

DEFINE_PARAM(bbr2plus_fast_conv_rtt_thresh, 281, 0, 1024, "/256", PLUS_MODE,
	     "RTT ratio that expires the bandwidth estimate");
DEFINE_PARAM(bbr2plus_rc_min_rtt_win_sz, 4, 0, 10, "rounds", PLUS_MODE,
	     "window of the recent lowest RTT");
DEFINE_PARAM(bbr2plus_fast_conv_rounds_to_advance_bw_filter, 25, 0, 200, "rounds", PLUS_MODE,
	     "age at which the bandwidth estimate expires anyway");

DEFINE_PARAM(bbr2plus_switch_to_bbr2_thresh, 2, 0, 20, "cruises", "",
	     "cruises of high RTT before v2 mode; 0 freezes the mode");
DEFINE_PARAM(bbr2plus_switch_to_bbr2p_thresh, 4, 0, 20, "cruises", "bbr2plus_switch_to_bbr2_thresh",
	     "cruises of low RTT before plus mode");
DEFINE_PARAM(bbr2plus_mode_switch_rtt_high_thresh, 25, 0, 1280, "/256",
	     "bbr2plus_switch_to_bbr2_thresh", "margin above which an RTT is high");
DEFINE_PARAM(bbr2plus_mode_switch_rtt_low_thresh, 12, 0, 1280, "/256",
	     "bbr2plus_switch_to_bbr2_thresh", "margin within which an RTT is low");

DEFINE_PARAM(bbr2plus_rtt_comp_on, 1, 0, 1, "bool", "", "compensate for jitter");
DEFINE_PARAM(bbr2plus_rtt_comp_rtt_var_thresh, 102, 0, 256, "/256", "bbr2plus_rtt_comp_on",
	     "jitter, as a share of min_rtt, that is compensated");
DEFINE_PARAM(bbr2plus_rtt_comp_startup_thresh, 739, 0, 2560, "/256", "bbr2plus_rtt_comp_on",
	     "gain of the compensation until DRAIN first ends");
DEFINE_PARAM(bbr2plus_rtt_comp_thresh, 512, 0, 2560, "/256", "bbr2plus_rtt_comp_on",
	     "gain of the compensation afterwards");
DEFINE_PARAM(bbr2plus_rtt_comp_jitter_win_sz, 4, 0, 100, "rounds", "bbr2plus_rtt_comp_on",
	     "window of the highest jitter");
