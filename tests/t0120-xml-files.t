#!/bin/bash
test_description='JSDL and GT4 documents describe the same jobs as RSL'
. "$(dirname "$0")/lib/harness.sh"

# same_job FILE: as the RSL on stdin.
same_job() {
    gridrun -dumprsl - >expected && gridrun -dumprsl "$1" >actual && test_cmp expected actual
}

# is_refused FILE PATTERN
is_refused() {
    test_expect_code 125 gridrun -dumprsl "$1" 2>err && test_grep "$2" err
}

# jsdl APPLICATION [MORE]: print a document.
jsdl() {
    echo "<JobDefinition xmlns=\"http://schemas.ggf.org/jsdl/2005/11/jsdl\"><JobDescription>
        <Application>$1</Application>
        ${2:-}
        </JobDescription></JobDefinition>"
}

cat >posix.jsdl <<'EOF'
<?xml version="1.0"?>
<j:JobDefinition xmlns:j="http://schemas.ggf.org/jsdl/2005/11/jsdl"
                 xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix">
  <j:JobDescription>
    <j:JobIdentification><j:JobName>sum</j:JobName><j:JobProject>p</j:JobProject></j:JobIdentification>
    <j:Application><POSIXApplication>
      <Executable> sum.sh </Executable>
      <Argument> "a" &amp; $(HOME) </Argument>
      <Output>out</Output>
      <Argument filesystemName="HOME">b</Argument>
      <Environment name="A">${GLOBUS_USER_NAME}${OTHER}</Environment>
      <WallTimeLimit>90</WallTimeLimit>
      <MemoryLimit>2097152</MemoryLimit>
    </POSIXApplication></j:Application>
    <j:Resources>
      <j:CandidateHosts><j:HostName>north</j:HostName><j:HostName>south</j:HostName></j:CandidateHosts>
      <j:TotalCPUCount><j:Exact>4.0</j:Exact></j:TotalCPUCount>
    </j:Resources>
    <j:DataStaging>
      <j:FileName>sum.sh</j:FileName>
      <j:CreationFlag>overwrite</j:CreationFlag>
      <j:DeleteOnTermination>true</j:DeleteOnTermination>
      <j:Source><j:URI>file:///my%20files/sum.sh</j:URI></j:Source>
    </j:DataStaging>
    <j:DataStaging>
      <j:FileName>out</j:FileName>
      <j:Target><j:URI>https://example.org/out</j:URI></j:Target>
    </j:DataStaging>
  </j:JobDescription>
</j:JobDefinition>
EOF

cat >multi.xml <<'EOF'
<multiJob>
  <factoryEndpoint><Address>https://broker:8443/wsrf</Address></factoryEndpoint>
  <executable>${GLOBUS_USER_HOME}/app</executable>
  <argument>a</argument><argument>b</argument>
  <job>
    <factoryEndpoint><Address>https://north:8443/wsrf</Address>
      <ReferenceProperties><ResourceID>PBS</ResourceID></ReferenceProperties></factoryEndpoint>
    <count>2</count>
    <environment><name>A</name><value>1</value></environment>
    <fileStageIn><transfer><sourceUrl>https://example.org/in</sourceUrl>
      <destinationUrl>file:///${GLOBUS_USER_HOME}/in</destinationUrl></transfer></fileStageIn>
    <fileCleanUp><deletion><file>file:///tmp/in</file></deletion></fileCleanUp>
  </job>
  <job>
    <factoryEndpoint><Address>https://south:2120/wsrf</Address></factoryEndpoint>
    <argument>c</argument>
    <maxWallTime>5</maxWallTime>
  </job>
</multiJob>
EOF

test_expect_success 'a POSIX application, with staging and candidate hosts' '
    same_job posix.jsdl <<-\EOF
	&(job_name=sum)(project=p)(executable=sum.sh)(count=4)(stdout=out)
	 (arguments=" ""a"" & $(HOME) " $(HOME)/b)(environment=(A $(LOGNAME) # "${OTHER}"))
	 (max_wall_time=90s)(max_memory=2)(directory=$(GRIDRUN_JOB_DIRECTORY))
	 (file_stage_in=($(GLOBUSRUN_GASS_URL) # "/my files/sum.sh" sum.sh))(file_clean_up=sum.sh)
	 (file_stage_out=(out https://example.org/out))
	 (|(resource_manager_contact=north)(resource_manager_contact=south))
	EOF
'

test_expect_success 'an SPMD application shares out the CPUs and memory of its nodes' '
    jsdl "<SPMDApplication><Executable>/app</Executable><NumberOfProcesses>8</NumberOfProcesses>
          <ThreadsPerProcess>2</ThreadsPerProcess></SPMDApplication>" \
         "<Resources><IndividualCPUCount><Exact>8</Exact></IndividualCPUCount>
          <IndividualPhysicalMemory><LowerBoundedRange>4194304</LowerBoundedRange></IndividualPhysicalMemory>
          </Resources>" >spmd.jsdl &&
    echo "&(executable=/app)(count=8)(cpus_per_rank=2)(ranks_per_node=4)(max_memory=1)" |
    same_job spmd.jsdl
'

test_expect_success 'an HPC Profile application' '
    jsdl "<HPCProfileApplication><Executable>/app</Executable><Input>in</Input>
          <WorkingDirectory>/w</WorkingDirectory></HPCProfileApplication>" >hpc.xml &&
    echo "&(executable=/app)(stdin=in)(directory=/w)" | same_job hpc.xml
'

test_expect_success 'the jobs of a multiJob take its defaults' '
    same_job multi.xml <<-\EOF
	&(executable=$(HOME)/app)
	 (+(&(resource_manager_contact=north/jobmanager-pbs)(count=2)(arguments=a b)(environment=(A 1))
	     (file_stage_in=(https://example.org/in $(HOME)/in))(file_clean_up=/tmp/in))
	   (&(resource_manager_contact=south:2120)(arguments=c)(max_wall_time=5)))
	EOF
'

test_expect_success 'UTF-16 and CRLF change nothing' '
    sed "s/\$/\r/" multi.xml | iconv -t UTF-16 >wide.xml &&
    gridrun -dumprsl multi.xml | same_job wide.xml
'

test_expect_success 'errors point at the line of the document' '
    sed "s|<count>2|<count>two|" multi.xml >bad.xml &&
    is_refused bad.xml "^gridrun: bad.xml:8:5: count: \"two\" is not" &&
    test_grep "^ *<count>two</count>" err &&
    sed "s|maxWallTime|maxWalTime|g" multi.xml >bad.xml &&
    is_refused bad.xml "bad.xml:17:5: .*did you mean maxWallTime" &&
    sed "s|</count>|</cuont>|" multi.xml >bad.xml &&
    is_refused bad.xml "bad.xml:8:5: this is not well-formed XML"
'

test_expect_success 'what cannot be honoured is refused by name' '
    jsdl "<POSIXApplication><Executable>/a</Executable></POSIXApplication>" \
         "<Resources><FileSystem name=\"HOME\"><MountPoint/></FileSystem></Resources>" >bad.xml &&
    is_refused bad.xml "<MountPoint> is not supported: HOME is" &&
    sed "s|overwrite|append|" posix.jsdl >bad.xml && is_refused bad.xml "write overwrite" &&
    echo "<job/>" >bad.xml && is_refused bad.xml "<job> lacks <executable>" &&
    echo "<html/>" >bad.xml && is_refused bad.xml "<html> is not a job"
'

test_expect_success 'a document past a limit is refused' '
    echo "<job $(seq -f "a%g=\"\"" 300)/>" >bad.xml && is_refused bad.xml "limit of 256 attributes" &&
    echo "<job>$(seq -f "<a%g>" 300)" >bad.xml && is_refused bad.xml "nested more than 256 deep" &&
    printf "<multiJob><executable>a%1000000s</executable>%s</multiJob>" "" "$(printf "<job/>%.0s" {1..100})" >bad.xml &&
    is_refused bad.xml "defaults add up to more than the limit of 64 MiB"
'

test_expect_success 'comments and CDATA change nothing' '
    echo "<job><executable>a<!-- b --><![CDATA[<c>]]><?d?></executable></job>" >odd.xml &&
    echo "&(executable=\"a<c>\")" | same_job odd.xml
'

test_expect_success 'a document cannot pull in another file' '
    echo hidden >other &&
    echo "<!DOCTYPE job [<!ENTITY e SYSTEM \"other\">]><job><executable>&e;</executable></job>" >entity.xml &&
    is_refused entity.xml "cannot have a DOCTYPE"
'

test_expect_success 'a document with any one line missing is read or refused' '
    for line in $(seq 5 28); do
        sed "${line}d" posix.jsdl >cut.xml &&
        { gridrun -dumprsl cut.xml >out 2>err || test_grep "^gridrun: cut.xml:[0-9]+:" err; } || return 1
    done
'

test_expect_success SHARED 'public documents are read, or refused at a line' '
    for name in gt40-job gt40-multijob jsdl-posix-gt42; do
        gridrun -dumprsl "$GRIDRUN_SHARED/corpus/xml/$name.xml" >out &&
        test_grep "/bin/echo" out || return 1
    done &&
    is_refused "$GRIDRUN_SHARED/corpus/xml/gt40-job-staging.xml" "xml:10:.*gsiftp" &&
    is_refused "$GRIDRUN_SHARED/corpus/xml/jsdl-hpc-undeclared-prefix.xml" "xml:22:.*not well-formed"
'

test_expect_success 'gridrun itself does not load libxml2' '
    ldd "$(command -v gridrun)" >libraries &&
    test_grep libc libraries && ! grep libxml2 libraries
'

test_done
