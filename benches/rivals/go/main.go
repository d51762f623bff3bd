// The benchmark's worker for redsync. The protocol is described in benches/src/protocol.rs.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	goredislib "github.com/redis/go-redis/v9"
)

type job struct {
	contender, topology, addresses, key string
	keys, tasks                         int
	start                               int64
	length, hold                        time.Duration
}

type client struct {
	locks   *redsync.Redsync
	servers []goredislib.UniversalClient
}

func connect(topology string, addresses []string) *client {
	var servers []goredislib.UniversalClient
	if topology == "cluster" {
		servers = append(servers, goredislib.NewClusterClient(&goredislib.ClusterOptions{Addrs: addresses}))
	} else {
		for _, address := range addresses {
			servers = append(servers, goredislib.NewClient(&goredislib.Options{Addr: address}))
		}
	}
	var pools []redis.Pool
	for _, server := range servers {
		pools = append(pools, goredis.NewPool(server))
	}
	return &client{redsync.New(pools...), servers}
}

// Lock gives up after 32 tries, and its documentation says to call it again.
func lock(mutex *redsync.Mutex) {
	for {
		var taken *redsync.ErrTaken
		var nodeTaken *redsync.ErrNodeTaken
		err := mutex.Lock()
		if err == nil {
			return
		}
		if !errors.Is(err, redsync.ErrFailed) && !errors.As(err, &taken) && !errors.As(err, &nodeTaken) {
			log.Fatal("redsync: ", err)
		}
	}
}

func (c *client) task(j job, number int) (stamps []int64) {
	now := func() int64 { return time.Now().UnixNano() - j.start }
	time.Sleep(time.Duration(-now()))
	for {
		asked := now()
		mutex := c.locks.NewMutex(j.key + "-" + strconv.Itoa(number%j.keys))
		lock(mutex)
		entered := now()
		time.Sleep(j.hold)
		left := now()
		if ok, err := mutex.Unlock(); !ok {
			log.Fatal("redsync could not unlock: ", err)
		}
		returned := now()
		stamps = append(stamps, asked, entered, left, returned)
		if returned >= int64(j.length) {
			return stamps
		}
	}
}

func (c *client) run(j job) []byte {
	stamps := make([][]int64, j.tasks)
	var tasks sync.WaitGroup
	for number := range j.tasks {
		tasks.Go(func() { stamps[number] = c.task(j, number) })
	}
	tasks.Wait()
	reply := []byte("ok")
	for _, task := range stamps {
		for _, stamp := range task {
			reply = strconv.AppendInt(append(reply, ' '), stamp, 10)
		}
	}
	return reply
}

func main() {
	var open *client
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if lines.Text() == "close" {
			if open != nil {
				for _, server := range open.servers {
					server.Close()
				}
			}
			open = nil
			fmt.Println("ok")
			continue
		}
		var j job
		_, err := fmt.Sscanf(lines.Text(), "run %s %s %s %s %d %d %d %d %d",
			&j.contender, &j.topology, &j.addresses, &j.key, &j.keys, &j.tasks, &j.start, &j.length, &j.hold)
		if err != nil {
			log.Fatalf("cannot read %q: %v", lines.Text(), err)
		}
		if open == nil {
			open = connect(j.topology, strings.Split(j.addresses, ","))
		}
		fmt.Printf("%s\n", open.run(j))
	}
}
