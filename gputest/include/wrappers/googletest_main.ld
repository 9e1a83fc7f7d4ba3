/* Has an effect only if nothing earlier in the link defines main; see googletest_entry.cpp. */
PROVIDE_HIDDEN(main = gputest_googletest_main);
