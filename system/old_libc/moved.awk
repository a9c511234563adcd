# From "objdump -T" of the C library, write a stand-in for each function that has a version later
# than 2.28 only because it moved there from libpthread, libdl or librt. All the versions of such a
# function have one address.
$4 == ".text" && $(NF - 1) ~ /GLIBC_2\./ {
    split($(NF - 1), version, /[.)]/)
    if (version[2] + 0 > 28)
        is_new[$NF] = 1
    else
        is_old[$NF] = 1
    if ($NF in address && address[$NF] != $1)
        has_changed[$NF] = 1
    address[$NF] = $1
}

# The stand-in takes the name of libdl, so on an old system too it must have these.
END {
    split("dladdr dlclose dlerror dlinfo dlopen dlsym dlvsym", of_libdl)
    for (i in of_libdl)
        is_new[of_libdl[i]] = is_old[of_libdl[i]] = 1
    for (name in is_new)
        if (name in is_old && !(name in has_changed))
            print "void " name "(void) {}"
}
